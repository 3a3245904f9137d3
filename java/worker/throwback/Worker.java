package throwback;

import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintStream;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;

/** Serves one module: compiles edits to it and runs its tests, at the supervisor's request, until it is killed. */
public final class Worker {
    /** Freed so that there is room to report a full heap. */
    private static byte[] reserve = new byte[1 << 20];

    private final Channel channel;
    private final Layout layout = new Layout();
    private final Map<String, String> edits = new TreeMap<>();
    private SourceSet mainSources;
    private Compiler compiler;
    private Tests tests;
    private Overlay overlay = new Overlay();

    private interface LoaderTask {
        void run(ClassLoader loader) throws Exception;
    }

    private Worker(Channel channel) {
        this.channel = channel;
    }

    public static void main(String[] arguments) throws IOException {
        Channel channel = new Channel();
        System.setOut(discarding());
        System.setErr(discarding());
        Worker worker = new Worker(channel);
        try {
            while (true) {
                List<String> request = Arrays.asList(channel.receive());
                worker.serve(request.get(0), request.subList(1, request.size()));
            }
        } catch (Throwable thrown) {
            reserve = null;
            Throwable cause = thrown instanceof ExecutionException ? thrown.getCause() : thrown;
            if (cause instanceof VirtualMachineError) {
                channel.send("crash", cause); // Running out of heap or stack is the candidate's doing.
            } else {
                StringWriter trace = new StringWriter();
                cause.printStackTrace(new PrintWriter(trace));
                channel.send("fault", Results.shorten(trace.toString()));
            }
        } finally {
            Runtime.getRuntime().halt(1);
        }
    }

    private static PrintStream discarding() {
        return new PrintStream(new OutputStream() {
            @Override
            public void write(int value) {}

            @Override
            public void write(byte[] bytes, int offset, int length) {}
        });
    }

    private void serve(String verb, List<String> fields) throws Exception {
        switch (verb) {
            case "set":
                layout.set(fields.get(0), fields.subList(1, fields.size()));
                break;
            case "open":
                mainSources = new SourceSet(layout, "main");
                SourceSet testSources = new SourceSet(layout, "test");
                compiler = new Compiler(layout, channel, mainSources, testSources);
                tests = new Tests(layout, channel, testSources);
                channel.send("done", "");
                break;
            case "edit":
                edits.put(fields.get(0), fields.get(1));
                break;
            case "compile":
                int probedMethods = Integer.parseInt(fields.get(0));
                Probe.reset(probedMethods, mainSources.classes.keySet());
                overlay = compiler.compile(edits, probedMethods > 0);
                edits.clear();
                channel.send("done", "");
                break;
            case "resolve":
                compiler.resolve(fields.get(0), fields.get(1));
                channel.send("done", "");
                break;
            case "list":
                overlay = new Overlay();
                withNewLoader(tests::list);
                break;
            case "run":
                run(Boolean.parseBoolean(fields.get(0)), fields.subList(1, fields.size()));
                break;
            default:
                throw new IllegalArgumentException("unknown request " + verb);
        }
    }

    /** Each stage is a list of tests, split by spaces. */
    private void run(boolean stopAtFailure, List<String> stages) throws Exception {
        Results results = new Results(channel, stopAtFailure);
        withNewLoader(loader -> {
            for (String stage : stages) {
                tests.run(loader, Arrays.asList(stage.split(" ")), results);
            }
        });
    }

    /** Also on a new thread, which takes its thread-local values with it when it ends. */
    private void withNewLoader(LoaderTask task) throws Exception {
        JvmState before = new JvmState();
        try (ProjectLoader loader = new ProjectLoader(layout, overlay)) {
            SystemLoader.current = loader;
            FutureTask<Void> outcome = new FutureTask<>(() -> {
                task.run(loader);
                return null;
            });
            Thread thread = new Thread(outcome, "main");
            thread.setContextClassLoader(loader);
            thread.start();
            while (thread.isAlive()) {
                try {
                    thread.join();
                } catch (InterruptedException byATest) {
                    continue;
                }
            }
            outcome.get();
        } finally {
            SystemLoader.current = null;
        }
        channel.send("done", before.dirt());
    }
}
