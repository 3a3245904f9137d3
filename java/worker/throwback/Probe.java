package throwback;

import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Set;

/**
 * What instrumented main code calls, so that we learn which methods each test enters, which of them it calls itself,
 * and what their throw statements throw, even where the test swallows it. Methods are known by number, and so
 * are the lines of one method when those are probed instead.
 */
public final class Probe {
    private static final byte ENTERED = 1;
    private static final byte CALLED = Byte.MAX_VALUE;

    private static final Map<String, Trace> TRACES = new LinkedHashMap<>();
    private static final ThreadLocal<int[]> DEPTHS = ThreadLocal.withInitial(() -> new int[1]);
    private static Set<String> mainClasses = Collections.emptySet();
    private static int methods;
    private static Trace trace = new Trace();
    // Tests make many millions of calls, nearly all on this thread, so its depth is a plain field.
    private static Thread testThread;
    private static int testThreadDepth;

    private static final class Trace {
        /** For each method: 0, CALLED, or ENTERED plus the number of stack walks that found another caller. */
        final byte[] states = new byte[methods];
        /** For each method: when it was last entered from code without probes. */
        final long[] moments = new long[methods];
        long clock;
        final Map<Integer, Set<Class<?>>> thrown = new LinkedHashMap<>();
    }

    private Probe() {}

    static synchronized void reset(int methodCount, Set<String> classes) {
        methods = methodCount;
        mainClasses = classes;
        TRACES.clear();
        watch(null);
    }

    /** Credits what follows to this test, or to none. */
    static synchronized void watch(String test) {
        trace = test == null || methods == 0 ? new Trace() : TRACES.computeIfAbsent(test, key -> new Trace());
        testThread = Thread.currentThread();
        testThreadDepth = 0;
    }

    public static void enter(int method) {
        int depth = Thread.currentThread() == testThread ? testThreadDepth++ : DEPTHS.get()[0]++;
        byte[] states = trace.states;
        if (states[method] == 0) {
            states[method] = ENTERED;
        }
        if (depth == 0) {
            trace.moments[method] = ++trace.clock;
        }
        // Stack walks are slow, so a test gets a limited number for each method.
        if (depth == 0 && states[method] < CALLED - 1) {
            states[method] = isCalledByTest() ? CALLED : (byte) (states[method] + 1);
        }
    }

    public static void exit() {
        if (Thread.currentThread() == testThread) {
            testThreadDepth--;
        } else {
            DEPTHS.get()[0]--;
        }
    }

    public static synchronized <T extends Throwable> T thrown(int method, T exception) {
        trace.thrown.computeIfAbsent(method, key -> new LinkedHashSet<>()).add(exception.getClass());
        return exception;
    }

    public static void reach(int line) {
        trace.states[line] = ENTERED;
    }

    /** Notes the line of the calling method at which an exception arose, and throws that on, checked or not. */
    public static RuntimeException escaped(Throwable exception, int firstLine) {
        String caller = new Throwable().getStackTrace()[1].getClassName();
        for (StackTraceElement frame : exception.getStackTrace()) {
            int line = frame.getLineNumber() - firstLine;
            if (frame.getClassName().equals(caller) && line >= 0 && line < methods) {
                thrown(line, exception);
                break;
            }
        }
        return Probe.<RuntimeException>rethrow(exception);
    }

    @SuppressWarnings("unchecked")
    private static <T extends Throwable> T rethrow(Throwable exception) throws T {
        throw (T) exception;
    }

    /** Depth is also 0 under main code that has no probe: this(...), super(...), initializers and lambdas. */
    private static boolean isCalledByTest() {
        StackTraceElement[] frames = new Throwable().getStackTrace();
        String callee = frames[2].getMethodName();
        for (int i = 3; i < frames.length; i++) {
            if (!mainClasses.contains(frames[i].getClassName())) {
                return true;
            }
            boolean isBridge = frames[i].getMethodName().equals(callee) && !callee.equals("<init>");
            if (!isBridge) {
                return false;
            }
        }
        return false;
    }

    static synchronized void send(Channel channel) {
        TRACES.forEach((test, seen) -> {
            for (int method = 0; method < seen.states.length; method++) {
                if (seen.states[method] != 0) {
                    channel.send(seen.states[method] == CALLED ? "called" : "entered", test, method, seen.moments[method]);
                }
            }
            seen.thrown.forEach((method, types) -> types.forEach(type -> {
                StringBuilder lineage = new StringBuilder();
                for (Class<?> ancestor = type; ancestor != Object.class; ancestor = ancestor.getSuperclass()) {
                    lineage.append(ancestor.getName()).append(' ');
                }
                channel.send("thrown", test, method, lineage.toString().trim());
            }));
        });
        TRACES.clear();
    }
}
