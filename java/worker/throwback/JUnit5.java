package throwback;

import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.platform.commons.support.HierarchyTraversalMode;
import org.junit.platform.commons.support.ReflectionSupport;
import org.junit.platform.engine.DiscoverySelector;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.engine.support.descriptor.MethodSource;
import org.junit.platform.launcher.EngineFilter;
import org.junit.platform.launcher.Launcher;
import org.junit.platform.launcher.LauncherDiscoveryRequest;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.TestPlan;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;

/** Runs JUnit Jupiter tests through the platform's launcher. */
final class JUnit5 implements Framework {
    private final Launcher launcher = LauncherFactory.create();

    private static LauncherDiscoveryRequest request(List<DiscoverySelector> selectors) {
        return LauncherDiscoveryRequestBuilder.request()
                .selectors(selectors)
                .filters(EngineFilter.includeEngines("junit-jupiter"))
                .configurationParameter("junit.jupiter.execution.parallel.enabled", "false")
                .build();
    }

    private static MethodSource methodOf(TestIdentifier node) {
        return (MethodSource) node.getSource().filter(MethodSource.class::isInstance).orElse(null);
    }

    @Override
    public Set<String> discover(Class<?> testClass) {
        TestPlan plan = launcher.discover(request(Collections.singletonList(DiscoverySelectors.selectClass(testClass))));
        Set<String> names = new LinkedHashSet<>();
        for (TestIdentifier root : plan.getRoots()) {
            for (TestIdentifier node : plan.getDescendants(root)) {
                MethodSource method = methodOf(node);
                if (method != null) {
                    names.add(method.getClassName() + "#" + method.getMethodName());
                }
            }
        }
        return names;
    }

    @Override
    public void run(Class<?> testClass, Map<String, Results.Result> wanted, Results results) {
        List<DiscoverySelector> selectors = new ArrayList<>();
        for (Method method : ReflectionSupport.findMethods(
                testClass, found -> wanted.containsKey(found.getName()), HierarchyTraversalMode.TOP_DOWN)) {
            selectors.add(DiscoverySelectors.selectMethod(testClass, method));
        }
        launcher.execute(request(selectors), new Listener(wanted, results));
    }

    private static final class Listener implements TestExecutionListener {
        private final Map<String, Results.Result> wanted;
        private final Results results;
        /** By unique id. Parameterized and dynamic tests belong to the method that they lie under. */
        private final Map<String, Results.Result> owners = new HashMap<>();

        Listener(Map<String, Results.Result> wanted, Results results) {
            this.wanted = wanted;
            this.results = results;
        }

        private Results.Result owner(TestIdentifier node) {
            Results.Result owner = owners.get(node.getParentId().orElse(""));
            if (owner == null && methodOf(node) != null) {
                owner = wanted.get(methodOf(node).getMethodName());
            }
            owners.put(node.getUniqueId(), owner);
            return owner;
        }

        /** What befalls the class, as in a failed set-up, befalls all of its tests. */
        private Collection<Results.Result> affected(TestIdentifier node) {
            Results.Result owner = owner(node);
            return owner == null ? wanted.values() : Collections.singletonList(owner);
        }

        @Override
        public void executionStarted(TestIdentifier node) {
            Results.Result owner = owner(node);
            if (owner != null && node.isTest()) {
                results.started(owner);
            }
        }

        @Override
        public void executionSkipped(TestIdentifier node, String reason) {
            affected(node).forEach(test -> results.skipped(test, reason));
        }

        @Override
        public void executionFinished(TestIdentifier node, TestExecutionResult result) {
            Throwable cause = result.getThrowable().orElseGet(() -> new AssertionError("no cause was given"));
            if (result.getStatus() == TestExecutionResult.Status.FAILED) {
                affected(node).forEach(test -> results.failed(test, cause));
            } else if (result.getStatus() == TestExecutionResult.Status.ABORTED) {
                affected(node).forEach(test -> results.skipped(test, cause.getMessage()));
            }
            if (owner(node) != null && node.isTest()) {
                results.ended(owner(node));
            }
        }
    }
}
