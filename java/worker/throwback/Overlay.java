package throwback;

import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;

/** How a candidate's classes differ from those on disk. */
final class Overlay {
    final Map<String, byte[]> compiled = new HashMap<>();
    /** Classes on disk whose source was compiled again, whether or not it still declares them. */
    final Set<String> hidden = new HashSet<>();

    Overlay add(Overlay other) {
        compiled.putAll(other.compiled);
        hidden.addAll(other.hidden);
        return this;
    }

    boolean covers(String name) {
        return hidden.contains(name) || compiled.containsKey(name);
    }
}
