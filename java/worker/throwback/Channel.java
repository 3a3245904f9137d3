package throwback;

import java.io.BufferedReader;
import java.io.BufferedWriter;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.OutputStreamWriter;
import java.io.UncheckedIOException;
import java.io.Writer;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;

/**
 * The line to the supervisor: one message a line, its fields split by tabs. It has descriptors of its own, so nothing
 * that a test prints can be taken for a result.
 */
final class Channel {
    private final BlockingQueue<String> requests = new LinkedBlockingQueue<>();
    private final Writer replies;

    Channel() throws IOException {
        BufferedReader in =
                new BufferedReader(new InputStreamReader(new FileInputStream("/dev/fd/3"), StandardCharsets.UTF_8));
        replies = new BufferedWriter(new OutputStreamWriter(new FileOutputStream("/dev/fd/4"), StandardCharsets.UTF_8));
        Thread listener = new Thread(() -> listen(in), "throwback-channel");
        listener.setDaemon(true);
        listener.start();
    }

    /** Reads on a thread of its own, so that the JVM ends with its supervisor even while a test spins. */
    private void listen(BufferedReader in) {
        try {
            for (String line = in.readLine(); line != null; line = in.readLine()) {
                requests.add(line);
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        } finally {
            Runtime.getRuntime().halt(0);
        }
    }

    String[] receive() throws InterruptedException {
        String[] fields = requests.take().split("\t", -1);
        for (int i = 0; i < fields.length; i++) {
            fields[i] = unescape(fields[i]);
        }
        return fields;
    }

    synchronized void send(Object... fields) {
        try {
            for (int i = 0; i < fields.length; i++) {
                replies.write(escape(String.valueOf(fields[i])));
                replies.write(i + 1 < fields.length ? '\t' : '\n');
            }
            replies.flush();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private static String escape(String text) {
        return text.replace("\\", "\\\\").replace("\t", "\\t").replace("\n", "\\n").replace("\r", "\\r");
    }

    private static String unescape(String field) {
        StringBuilder text = new StringBuilder(field.length());
        for (int i = 0; i < field.length(); i++) {
            char c = field.charAt(i);
            text.append(c == '\\' ? "\\\t\n\r".charAt("\\tnr".indexOf(field.charAt(++i))) : c);
        }
        return text.toString();
    }
}
