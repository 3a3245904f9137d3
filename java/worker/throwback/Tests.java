package throwback;

import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.nio.file.FileSystems;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;

/** Finds and runs tests, named {@code Class#method}, whichever framework they are for. */
final class Tests {
    private final List<Framework> frameworks = new ArrayList<>();
    private final Layout layout;
    private final Channel channel;
    private final SourceSet sources;

    Tests(Layout layout, Channel channel, SourceSet sources) throws ReflectiveOperationException {
        this.layout = layout;
        this.channel = channel;
        this.sources = sources;
        for (String name : layout.strings("frameworks")) {
            frameworks.add((Framework) Class.forName("throwback." + name).getDeclaredConstructor().newInstance());
        }
    }

    /** Sends each test that the build tool would run, with the class and the file that declare its method. */
    void list(ClassLoader loader) throws ClassNotFoundException {
        Set<String> names = new TreeSet<>();
        for (String name : sources.classes.keySet()) {
            if (matches("includes", name) && !matches("excludes", name)) {
                Class<?> type = loader.loadClass(name);
                if (!Modifier.isAbstract(type.getModifiers())) {
                    frameworks.forEach(framework -> names.addAll(framework.discover(type)));
                }
            }
        }
        for (String name : names) {
            String owner = sources.classes.containsKey(classOf(name))
                    ? declaringClass(loader.loadClass(classOf(name)), methodOf(name))
                    : classOf(name);
            channel.send("test", name, owner, sources.sources.getOrDefault(owner, ""));
        }
    }

    /** Surefire's patterns, which may name the source, the class file, or neither ending. */
    private boolean matches(String patterns, String className) {
        String path = "/" + className.replace('.', '/');
        for (String list : layout.strings(patterns)) {
            for (String pattern : list.trim().split("\\s*,\\s*")) {
                if (pattern.startsWith("%regex[")) {
                    if ((path.substring(1) + ".class").matches(pattern.substring(7, pattern.length() - 1))) {
                        return true;
                    }
                    continue;
                }
                String stem = pattern.replaceFirst("\\.(java|class|\\*)$", "").replaceFirst("^\\*\\*/", "");
                if (FileSystems.getDefault().getPathMatcher("glob:**/" + stem.replace('.', '/')).matches(Paths.get(path))) {
                    return true;
                }
            }
        }
        return false;
    }

    private static String declaringClass(Class<?> testClass, String name) {
        List<Method> methods = new ArrayList<>();
        for (Class<?> type = testClass; type != null; type = type.getSuperclass()) {
            methods.addAll(Arrays.asList(type.getDeclaredMethods()));
        }
        methods.addAll(Arrays.asList(testClass.getMethods())); // Adds those of interfaces.
        for (Method method : methods) {
            if (method.getName().equals(name) && !method.isSynthetic()) {
                return method.getDeclaringClass().getName();
            }
        }
        return testClass.getName();
    }

    /** Runs the tests class by class, in the order in which the classes are first named. */
    void run(ClassLoader loader, List<String> names, Results results) {
        Map<String, Map<String, Results.Result>> byClass = new LinkedHashMap<>();
        for (String name : names) {
            byClass.computeIfAbsent(classOf(name), key -> new LinkedHashMap<>())
                    .put(methodOf(name), new Results.Result(name));
        }
        byClass.forEach((className, wanted) -> {
            if (results.shouldStop()) {
                return;
            }
            channel.send("class", className);
            try {
                Class<?> testClass = loader.loadClass(className);
                frameworks.forEach(framework -> framework.run(testClass, wanted, results));
            } catch (ClassNotFoundException | LinkageError | OutOfMemoryError failure) {
                wanted.values().forEach(test -> results.failed(test, failure));
            }
            Thread.interrupted(); // A test may leave the flag set.
            results.send(wanted.values());
        });
    }

    private static String classOf(String test) {
        return test.substring(0, Math.max(0, test.indexOf('#')));
    }

    private static String methodOf(String test) {
        return test.substring(test.indexOf('#') + 1);
    }
}
