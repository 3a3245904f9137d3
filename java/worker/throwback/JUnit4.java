package throwback;

import java.lang.reflect.Method;
import java.util.Collection;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Set;
import junit.framework.TestCase;
import org.junit.Test;
import org.junit.runner.Description;
import org.junit.runner.Request;
import org.junit.runner.RunWith;
import org.junit.runner.Runner;
import org.junit.runner.manipulation.Filter;
import org.junit.runner.manipulation.NoTestsRemainException;
import org.junit.runner.notification.Failure;
import org.junit.runner.notification.RunListener;
import org.junit.runner.notification.RunNotifier;
import org.junit.runner.notification.StoppedByUserException;

/** Runs JUnit 4 tests, and the JUnit 3 ones that its jar supports. */
final class JUnit4 implements Framework {
    @Override
    public Set<String> discover(Class<?> testClass) {
        Set<String> names = new LinkedHashSet<>();
        if (hasTests(testClass)) {
            collect(Request.aClass(testClass).getRunner().getDescription(), names);
        }
        return names;
    }

    private static void collect(Description description, Set<String> names) {
        if (methodOf(description) != null) {
            names.add(description.getClassName() + "#" + methodOf(description));
        }
        description.getChildren().forEach(child -> collect(child, names));
    }

    private static boolean hasTests(Class<?> type) {
        for (Method method : type.getMethods()) {
            if (method.isAnnotationPresent(Test.class)) {
                return true;
            }
        }
        return type.isAnnotationPresent(RunWith.class) || TestCase.class.isAssignableFrom(type);
    }

    /** Runners add parameters to the name, as in {@code adds[0: 1+1]}. */
    private static String methodOf(Description description) {
        String name = description.getMethodName();
        return name == null ? null : name.replaceFirst("(?s)\\P{javaJavaIdentifierPart}.*", "");
    }

    @Override
    public void run(Class<?> testClass, Map<String, Results.Result> wanted, Results results) {
        if (!hasTests(testClass)) {
            return;
        }
        Runner runner = Request.aClass(testClass).getRunner();
        RunNotifier notifier = new RunNotifier();
        notifier.addListener(new Listener(wanted, results, notifier));
        try {
            new Only(wanted.keySet()).apply(runner);
            runner.run(notifier);
        } catch (NoTestsRemainException | StoppedByUserException e) {
            return; // Tests that did not run have no result, which is no pass.
        }
    }

    private static boolean isInitializationError(Description description) {
        return "initializationError".equals(description.getMethodName());
    }

    private static final class Only extends Filter {
        private final Set<String> methods;

        Only(Set<String> methods) {
            this.methods = methods;
        }

        @Override
        public boolean shouldRun(Description description) {
            return methods.contains(methodOf(description))
                    || isInitializationError(description)
                    || description.getChildren().stream().anyMatch(this::shouldRun);
        }

        @Override
        public String describe() {
            return methods.toString();
        }
    }

    private static final class Listener extends RunListener {
        private final Map<String, Results.Result> wanted;
        private final Results results;
        private final RunNotifier notifier;

        Listener(Map<String, Results.Result> wanted, Results results, RunNotifier notifier) {
            this.wanted = wanted;
            this.results = results;
            this.notifier = notifier;
        }

        private Collection<Results.Result> test(Description description) {
            Results.Result test = wanted.get(methodOf(description));
            return test == null ? Collections.emptyList() : Collections.singletonList(test);
        }

        /** What befalls the class, as in a failed set-up, befalls all of its tests. */
        private Collection<Results.Result> affected(Description description) {
            boolean isClass = methodOf(description) == null || isInitializationError(description);
            return isClass ? wanted.values() : test(description);
        }

        @Override
        public void testStarted(Description description) {
            test(description).forEach(results::started);
        }

        @Override
        public void testFinished(Description description) {
            test(description).forEach(results::ended);
        }

        @Override
        public void testFailure(Failure failure) {
            affected(failure.getDescription()).forEach(test -> results.failed(test, failure.getException()));
            if (results.shouldStop()) {
                notifier.pleaseStop();
            }
        }

        @Override
        public void testAssumptionFailure(Failure failure) {
            affected(failure.getDescription()).forEach(test -> results.skipped(test, failure.getMessage()));
        }

        @Override
        public void testIgnored(Description description) {
            affected(description).forEach(test -> results.skipped(test, "@Ignore"));
        }
    }
}
