package throwback;

import java.io.File;
import java.io.IOException;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Predicate;
import javax.tools.Diagnostic;
import javax.tools.DiagnosticCollector;
import javax.tools.JavaCompiler;
import javax.tools.JavaFileObject;
import javax.tools.StandardJavaFileManager;
import javax.tools.StandardLocation;
import javax.tools.ToolProvider;

/** Compiles edited main sources in memory, and with them whatever their changed declarations could break. */
final class Compiler {
    private static final int MAX_ERRORS = 20;

    private final JavaCompiler javac = ToolProvider.getSystemJavaCompiler();
    private final Layout layout;
    private final Channel channel;
    private final Half main;
    private final Half test;

    Compiler(Layout layout, Channel channel, SourceSet mainSources, SourceSet testSources) throws IOException {
        this.layout = layout;
        this.channel = channel;
        main = new Half("main", mainSources, Collections.emptyList());
        test = new Half("test", testSources, Collections.emptyList());
    }

    /** Returns null, having sent the errors, if the module would not compile with these texts at these paths. */
    Overlay compile(Map<String, String> edits, boolean withProbes) throws IOException {
        Overlay overlay = new Overlay();
        if (withProbes) {
            // Probes change no declaration, and only they may see the worker's classes.
            Half probed = new Half("main", main.sources, layout.files("probe.classpath"));
            probed.options.remove("-Werror");
            return probed.compile(edits, overlay) ? overlay : null;
        }
        if (!main.compile(edits, overlay)) {
            return null;
        }
        Predicate<ClassFile> isStale = staleBy(overlay);
        if (isStale == null) {
            return overlay;
        }
        Map<String, String> staleMain = main.read(isStale);
        staleMain.putAll(edits);
        if (staleMain.size() > edits.size()) {
            overlay = new Overlay();
            if (!main.compile(staleMain, overlay)) {
                return null;
            }
        }
        return test.compile(test.read(isStale), overlay) ? overlay : null;
    }

    /** Sends what {@link Symbols} finds in this text of a main or a test source. Errors in it do not matter. */
    void resolve(String path, String text) {
        Half half = test.sources.sources.containsValue(path) ? test : main;
        List<String> options = new ArrayList<>(half.options);
        options.removeIf(option -> option.startsWith("-proc:") || option.equals("-Werror"));
        options.add("-proc:only");
        JavaCompiler.CompilationTask task = javac.getTask(
                new StringWriter(),
                new MemoryFiles(half.disk, new Overlay()),
                new DiagnosticCollector<>(),
                options,
                null,
                Collections.singleton(new MemoryFiles.Source(layout.path("project"), path, text)));
        task.setProcessors(Collections.singleton(new Symbols(channel)));
        task.call();
    }

    /** Tells which classes on disk may not fit the overlay's; null if no declaration changed. */
    private Predicate<ClassFile> staleBy(Overlay overlay) throws IOException {
        Set<String> changed = new HashSet<>(overlay.hidden);
        changed.addAll(overlay.compiled.keySet());
        Set<String> affected = new TreeSet<>();
        for (String name : changed) {
            ClassFile before = main.sources.classes.get(name);
            ClassFile after = overlay.compiled.containsKey(name) ? new ClassFile(overlay.compiled.get(name)) : null;
            if (before != null && after != null && !after.constants.containsAll(before.constants)) {
                return type -> true;
            }
            if (!api(before).equals(api(after))) {
                affected.add(name);
            }
        }
        // A call to an inherited method names only the subclass.
        while (main.addSubtypes(affected) | test.addSubtypes(affected)) {
            continue;
        }
        return affected.isEmpty() ? null : type -> type.mentionsAny(affected);
    }

    private static Set<String> api(ClassFile type) {
        return type == null ? Collections.emptySet() : type.api;
    }

    private final class Half {
        final SourceSet sources;
        /** Kept between compiles, since opening the jars costs more than compiling a file. */
        private final StandardJavaFileManager disk;
        private final List<String> options;

        Half(String name, SourceSet sources, List<File> extraClasspath) throws IOException {
            this.sources = sources;
            options = new ArrayList<>(layout.strings(name + ".options"));
            List<File> classpath = layout.files(name + ".classpath");
            classpath.addAll(extraClasspath);
            disk = javac.getStandardFileManager(null, Locale.ROOT, layout.encoding());
            disk.setLocation(StandardLocation.CLASS_PATH, classpath);
            disk.setLocation(StandardLocation.SOURCE_PATH, Collections.emptyList());
            // Only annotation processors write there.
            disk.setLocation(StandardLocation.CLASS_OUTPUT, layout.files("scratch"));
            disk.setLocation(StandardLocation.SOURCE_OUTPUT, layout.files("scratch"));
        }

        boolean addSubtypes(Set<String> types) {
            boolean grew = false;
            for (ClassFile type : sources.classes.values()) {
                grew |= !Collections.disjoint(types, type.supertypes) && types.add(type.name);
            }
            return grew;
        }

        Map<String, String> read(Predicate<ClassFile> wanted) throws IOException {
            Map<String, String> texts = new TreeMap<>();
            for (Map.Entry<String, String> source : sources.sources.entrySet()) {
                if (!texts.containsKey(source.getValue()) && wanted.test(sources.classes.get(source.getKey()))) {
                    Path file = layout.path("project").resolve(source.getValue());
                    texts.put(source.getValue(), new String(Files.readAllBytes(file), layout.encoding()));
                }
            }
            return texts;
        }

        boolean compile(Map<String, String> texts, Overlay overlay) {
            if (texts.isEmpty()) {
                return true;
            }
            sources.sources.forEach((name, path) -> {
                if (texts.containsKey(path)) {
                    overlay.hidden.add(name);
                }
            });
            List<JavaFileObject> units = new ArrayList<>();
            texts.forEach((path, text) -> units.add(new MemoryFiles.Source(layout.path("project"), path, text)));
            DiagnosticCollector<JavaFileObject> diagnostics = new DiagnosticCollector<>();
            StringWriter log = new StringWriter();
            if (javac.getTask(log, new MemoryFiles(disk, overlay), diagnostics, options, null, units).call()) {
                return true;
            }
            int errors = 0;
            for (Diagnostic<? extends JavaFileObject> found : diagnostics.getDiagnostics()) {
                if (found.getKind() == Diagnostic.Kind.ERROR && errors++ < MAX_ERRORS) {
                    JavaFileObject file = found.getSource();
                    String path = file instanceof MemoryFiles.Source ? ((MemoryFiles.Source) file).path : "";
                    String message = Results.shorten(found.getMessage(Locale.ROOT));
                    channel.send("error", path, Math.max(0, found.getLineNumber()), message);
                }
            }
            if (errors == 0 && log.toString().contains("StackOverflowError")) {
                channel.send("error", texts.keySet().iterator().next(), 0, "nested too deeply for the compiler");
            } else if (errors == 0) {
                throw new IllegalStateException("the compiler failed and named no error: " + log);
            }
            return false;
        }
    }
}
