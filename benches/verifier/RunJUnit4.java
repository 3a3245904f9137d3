import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.junit.runner.Description;
import org.junit.runner.JUnitCore;
import org.junit.runner.Request;
import org.junit.runner.manipulation.Filter;

/** Runs tests named {@code Class#method}, which JUnit 4's own command cannot, and stops after a class that fails. */
public final class RunJUnit4 {
    private RunJUnit4() {}

    public static void main(String[] tests) throws ClassNotFoundException {
        Map<String, List<String>> classes = new LinkedHashMap<>();
        for (String test : tests) {
            classes.computeIfAbsent(test.split("#")[0], name -> new ArrayList<>()).add(test.split("#")[1]);
        }
        for (Map.Entry<String, List<String>> entry : classes.entrySet()) {
            Filter named = new Filter() {
                @Override
                public boolean shouldRun(Description test) {
                    return test.getMethodName() == null || entry.getValue().contains(test.getMethodName().split("\\[")[0]);
                }

                @Override
                public String describe() {
                    return entry.toString();
                }
            };
            if (!new JUnitCore().run(Request.aClass(Class.forName(entry.getKey())).filterWith(named)).wasSuccessful()) {
                System.exit(1);
            }
        }
        System.exit(0);
    }
}
