package throwback;

import java.util.Map;
import java.util.Set;

/** A test framework. Each is compiled only for projects that have it, against the project's own version. */
interface Framework {
    /** The names, as {@code Class#method}, of the tests that running this class would run. */
    Set<String> discover(Class<?> testClass);

    /** Runs those of the class's test methods that are this framework's. The keys are method names. */
    void run(Class<?> testClass, Map<String, Results.Result> wanted, Results results);
}
