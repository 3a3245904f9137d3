package throwback;

import java.io.File;
import java.io.IOException;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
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

/** Compiles edited sources in memory, and with them whatever their changed declarations could break. */
final class Compiler {
    private static final int MAX_ERRORS = 20;

    private final JavaCompiler javac = ToolProvider.getSystemJavaCompiler();
    private final Layout layout;
    private final Channel channel;
    private final Half main;
    private final Half test;
    private final Half probed;
    private final Half addedTests;

    Compiler(Layout layout, Channel channel, SourceSet mainSources, SourceSet testSources) throws IOException {
        this.layout = layout;
        this.channel = channel;
        main = new Half("main", mainSources, Collections.emptyList());
        for (File descriptor : layout.files("descriptor")) {
            main.compileAsModule(descriptor.toPath());
        }
        test = new Half("test", testSources, Collections.emptyList());
        // Probes change no declaration, and only they may see the worker's classes.
        probed = new Half("main", mainSources, layout.files("probe.classpath"));
        // Warnings in code of our making say nothing about a candidate.
        probed.options.remove("-Werror");
        addedTests = new Half("test", testSources, Collections.emptyList());
        addedTests.options.remove("-Werror");
        addedTests.maxErrors = Integer.MAX_VALUE;
        addedTests.options.addAll(Arrays.asList("-Xmaxerrs", "100000"));
    }

    /** Returns null, having sent the errors, if the module would not compile with these texts at these paths. */
    Overlay compile(Map<String, String> edits, boolean withProbes) throws IOException {
        Map<String, String> mainEdits = new TreeMap<>();
        Map<String, String> testEdits = new TreeMap<>();
        edits.forEach((path, text) -> (isTest(path) ? testEdits : mainEdits).put(path, text));
        Overlay overlay = new Overlay();
        if (!(withProbes ? probed : main).compileOrRecall(mainEdits, overlay)) {
            return null;
        }
        Predicate<ClassFile> isStale = withProbes ? null : staleBy(overlay);
        if (isStale == null) {
            // They see the same declarations as on disk, so they compile alike for every such candidate.
            Overlay added = new Overlay();
            return addedTests.compileOrRecall(testEdits, added) ? overlay.add(added) : null;
        }
        Map<String, String> staleMain = main.read(isStale);
        staleMain.putAll(mainEdits);
        if (staleMain.size() > mainEdits.size()) {
            overlay = new Overlay();
            if (!main.compile(staleMain, overlay)) {
                return null;
            }
        }
        return test.compile(test.read(isStale), overlay) && addedTests.compile(testEdits, overlay) ? overlay : null;
    }

    private boolean isTest(String path) {
        return !main.sources.sources.containsValue(path)
                && test.sources.isUnderARoot(layout.path("project").resolve(path));
    }

    /** Sends what {@link Symbols} finds in this text of a main or a test source. Errors in it do not matter. */
    void resolve(String path, String text) {
        Half half = isTest(path) ? test : probed;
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
        private JavaFileObject descriptor;
        private int maxErrors = MAX_ERRORS;
        private Map<String, String> lastTexts;
        private Overlay lastOverlay;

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

        /** So that a candidate can use only what its module requires. */
        void compileAsModule(Path file) throws IOException {
            String path = layout.path("project").relativize(file).toString();
            descriptor = new MemoryFiles.Source(
                    layout.path("project"), path, new String(Files.readAllBytes(file), layout.encoding()));
            List<File> classpath = layout.files("main.classpath");
            disk.setLocation(StandardLocation.CLASS_PATH, classpath.subList(0, 1));
            List<File> modules = new ArrayList<>(classpath.subList(1, classpath.size()));
            modules.removeIf(entry -> !entry.isFile() && !new File(entry, "module-info.class").isFile());
            disk.setLocation(StandardLocation.valueOf("MODULE_PATH"), modules);
            if (!options.contains("-processorpath")) {
                disk.setLocation(StandardLocation.ANNOTATION_PROCESSOR_PATH, classpath);
            }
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

        /** For an empty overlay. A candidate comes back for each tier, and a task's tool tests for each candidate. */
        boolean compileOrRecall(Map<String, String> texts, Overlay overlay) {
            if (texts.equals(lastTexts)) {
                overlay.add(lastOverlay);
                return true;
            }
            boolean compiles = compile(texts, overlay);
            if (compiles && !texts.isEmpty()) {
                lastTexts = texts;
                lastOverlay = new Overlay().add(overlay);
            }
            return compiles;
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
            if (descriptor != null) {
                units.add(descriptor);
            }
            DiagnosticCollector<JavaFileObject> diagnostics = new DiagnosticCollector<>();
            StringWriter log = new StringWriter();
            if (javac.getTask(log, new MemoryFiles(disk, overlay), diagnostics, options, null, units).call()) {
                overlay.compiled.remove("module-info");
                return true;
            }
            int errors = 0;
            for (Diagnostic<? extends JavaFileObject> found : diagnostics.getDiagnostics()) {
                if (found.getKind() == Diagnostic.Kind.ERROR && errors++ < maxErrors) {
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
