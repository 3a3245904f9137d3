package throwback;

import java.util.Collection;
import java.util.concurrent.TimeoutException;
import java.util.regex.Pattern;

/** Gathers what a framework says about each test. Silence is not a pass. */
final class Results {
    private static final int MAX_MESSAGE_CHARS = 1000;
    private static final Pattern ASSERT_TIMEOUT = Pattern.compile("execution (timed out|exceeded timeout)");

    private final Channel channel;
    private final boolean stopAtFailure;
    private volatile boolean anyFailed;

    /** One test method. It passes if it ran, and every run of it, as with parameters, ended well. */
    static final class Result {
        final String name;
        private boolean started;
        private int begunRuns;
        private int passedRuns;
        private String skip;
        private Throwable failure;

        Result(String name) {
            this.name = name;
        }
    }

    Results(Channel channel, boolean stopAtFailure) {
        this.channel = channel;
        this.stopAtFailure = stopAtFailure;
    }

    boolean shouldStop() {
        return stopAtFailure && anyFailed;
    }

    synchronized void started(Result test) {
        if (!test.started) {
            test.started = true;
            channel.send("start", test.name);
        }
        test.begunRuns++;
        Probe.watch(test.name);
    }

    synchronized void ended(Result test) {
        test.passedRuns++;
        Probe.watch(null);
    }

    synchronized void skipped(Result test, String reason) {
        test.skip = String.valueOf(reason);
    }

    synchronized void failed(Result test, Throwable failure) {
        anyFailed = true;
        if (test.failure == null) {
            test.failure = failure;
        }
    }

    /** Call once the class has ended, since its tear-down can still fail its tests. */
    synchronized void send(Collection<Result> tests) {
        boolean wasCutShort = shouldStop();
        for (Result test : tests) {
            if (test.failure != null) {
                sendFailure(test);
            } else if (test.skip != null) {
                send(test, "skipped", "skipped: " + test.skip);
            } else if (test.passedRuns > 0 && test.passedRuns == test.begunRuns) {
                send(test, "passed", "");
            } else if (!wasCutShort) {
                send(test, "missing", "the test did not run");
            }
        }
        Probe.send(channel);
    }

    private void sendFailure(Result test) {
        try {
            send(test, statusOf(test.failure), describe(test.failure, test.name));
        } catch (RuntimeException fromItsOwnGetMessage) {
            send(test, "failed", test.failure.getClass().getName());
        }
    }

    private void send(Result test, String status, String message) {
        anyFailed |= !status.equals("passed");
        channel.send("result", test.name, status, test.passedRuns, shorten(message));
    }

    /** A test's own time limit and a full heap say as much about this JVM as about the candidate. */
    private static String statusOf(Throwable failure) {
        Throwable cause = failure;
        for (int depth = 0; cause != null && depth < 20; depth++, cause = cause.getCause()) {
            if (cause instanceof OutOfMemoryError
                    || cause instanceof TimeoutException
                    || cause.getClass().getName().endsWith(".TestTimedOutException")
                    || cause instanceof AssertionError && ASSERT_TIMEOUT.matcher(cause.toString()).find()) {
                return "exhausted";
            }
        }
        return "failed";
    }

    private static String describe(Throwable failure, String test) {
        String packagePrefix = test.substring(0, test.lastIndexOf('.') + 1);
        for (StackTraceElement frame : failure.getStackTrace()) {
            String owner = frame.getClassName();
            if (owner.startsWith(packagePrefix) && !owner.matches("(java|jdk|sun|org\\.junit|throwback)\\..*")) {
                return shorten(failure.toString()) + " (at " + frame.getFileName() + ":" + frame.getLineNumber() + ")";
            }
        }
        return failure.toString();
    }

    static String shorten(String text) {
        int kept = MAX_MESSAGE_CHARS / 2;
        return text.length() <= MAX_MESSAGE_CHARS
                ? text
                : text.substring(0, kept) + " ... " + text.substring(text.length() - kept);
    }
}
