package throwback;

import java.io.File;
import java.nio.charset.Charset;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** What the build tool said about the module, as the supervisor passes it on. */
final class Layout {
    private final Map<String, List<String>> settings = new HashMap<>();

    void set(String key, List<String> values) {
        settings.put(key, values);
    }

    List<String> strings(String key) {
        return settings.get(key);
    }

    List<File> files(String key) {
        List<File> files = new ArrayList<>();
        for (String name : strings(key)) {
            files.add(new File(name));
        }
        return files;
    }

    Path path(String key) {
        return Paths.get(strings(key).get(0));
    }

    Charset encoding() {
        return Charset.forName(strings("encoding").get(0));
    }
}
