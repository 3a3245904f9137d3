package steps;

import java.io.FileWriter;
import java.io.IOException;
import java.io.Writer;
import java.util.HashSet;
import java.util.Set;

/** Notes each step from one node to the next within one call of a method. */
public final class Steps {
    private static final Set<Long> SEEN = new HashSet<Long>();

    private Steps() {}

    public static synchronized boolean to(int[] last, int method, int node) {
        if (SEEN.add((long) method << 40 | (last[0] & 0xfffffL) << 20 | node & 0xfffffL)) {
            try (Writer file = new FileWriter("steps.txt", true)) {
                file.write(method + " " + last[0] + " " + node + "\n");
            } catch (IOException cause) {
                throw new IllegalStateException(cause);
            }
        }
        last[0] = node;
        return true;
    }
}
