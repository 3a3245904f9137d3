package throwback;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The main or the test half of a module, as the build tool compiled it. */
final class SourceSet {
    final Map<String, ClassFile> classes = new TreeMap<>();
    /** For each class, its source's path in the project. Classes from other languages have none. */
    final Map<String, String> sources = new TreeMap<>();
    private final List<Path> roots = new ArrayList<>();

    SourceSet(Layout layout, String half) throws IOException {
        Path project = layout.path("project");
        List<Path> candidates = new ArrayList<>();
        for (String root : layout.strings(half + ".roots")) {
            roots.add(project.resolve(root));
            candidates.addAll(filesUnder(project.resolve(root), ".java"));
        }
        Map<Path, List<Path>> byFileName = candidates.stream().collect(Collectors.groupingBy(Path::getFileName));
        for (Path file : filesUnder(layout.path(half + ".classes"), ".class")) {
            if (file.endsWith("module-info.class")) {
                continue;
            }
            ClassFile type = new ClassFile(Files.readAllBytes(file));
            classes.put(type.name, type);
            Path expected = project.getFileSystem().getPath(type.sourcePath());
            List<Path> named = byFileName.getOrDefault(expected.getFileName(), Collections.emptyList());
            for (Path source : named) {
                // A file need not lie in the folder of its package.
                if (source.endsWith(expected) || named.size() == 1) {
                    sources.merge(type.name, project.relativize(source).toString(), SourceSet::shorter);
                }
            }
        }
    }

    boolean isUnderARoot(Path file) {
        return roots.stream().anyMatch(file::startsWith);
    }

    /** Both {@code b/C.java} and {@code a/b/C.java} end with the path of class {@code b.C}. */
    private static String shorter(String one, String other) {
        return one.length() <= other.length() ? one : other;
    }

    private static List<Path> filesUnder(Path folder, String ending) throws IOException {
        if (!Files.isDirectory(folder)) {
            return Collections.emptyList();
        }
        try (Stream<Path> files = Files.walk(folder)) {
            return files.filter(file -> file.toString().endsWith(ending)).collect(Collectors.toList());
        }
    }
}
