package throwback;

import java.lang.reflect.Method;
import java.net.Authenticator;
import java.net.CookieHandler;
import java.net.ProxySelector;
import java.security.Security;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TimeZone;

/** What a new class loader does not reset. Where any of it changed, the JVM is replaced, not repaired. */
final class JvmState {
    private static final long THREAD_GRACE_MILLIS = 100;

    private final Map<String, Object> settings = settings();
    private final Set<Thread> threads = Thread.getAllStackTraces().keySet();

    private static Map<String, Object> settings() {
        Map<String, Object> settings = new LinkedHashMap<>();
        // The first look at the time zone sets a system property, so it comes first.
        settings.put("the time zone", TimeZone.getDefault());
        settings.put("the locale", Arrays.asList(
                Locale.getDefault(), Locale.getDefault(Locale.Category.FORMAT), Locale.getDefault(Locale.Category.DISPLAY)));
        settings.put("the standard streams", Arrays.asList(System.in, System.out, System.err));
        settings.put("the uncaught exception handler", Thread.getDefaultUncaughtExceptionHandler());
        settings.put("the security providers", Arrays.toString(Security.getProviders()));
        settings.put("the security manager", callIfPresent(System.class, "getSecurityManager"));
        settings.put("the network defaults", Arrays.asList(
                ProxySelector.getDefault(), CookieHandler.getDefault(), callIfPresent(Authenticator.class, "getDefault")));
        settings.put("the system properties", new HashMap<>(System.getProperties()));
        return settings;
    }

    /** For getters that only some versions of Java have. */
    private static Object callIfPresent(Class<?> type, String name) {
        try {
            Method getter = type.getMethod(name);
            return getter.invoke(null);
        } catch (ReflectiveOperationException absent) {
            return null;
        }
    }

    /** Says what was left behind since this state was taken, or returns "". */
    String dirt() throws InterruptedException {
        if (SystemLoader.gaveProjectClass) {
            return "loaded a project class through the system class loader";
        }
        for (Thread thread : Thread.getAllStackTraces().keySet()) {
            if (!threads.contains(thread)) {
                thread.join(THREAD_GRACE_MILLIS);
                if (thread.isAlive()) {
                    return "left the thread " + thread.getName();
                }
            }
        }
        for (Map.Entry<String, Object> now : settings().entrySet()) {
            if (!Objects.equals(now.getValue(), settings.get(now.getKey()))) {
                return "changed " + now.getKey();
            }
        }
        if (isHeapHalfFull()) {
            System.gc();
        }
        return isHeapHalfFull() ? "filled the heap" : "";
    }

    private static boolean isHeapHalfFull() {
        Runtime jvm = Runtime.getRuntime();
        return jvm.totalMemory() - jvm.freeMemory() > jvm.maxMemory() / 2;
    }
}
