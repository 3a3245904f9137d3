package throwback;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.URI;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import javax.tools.FileObject;
import javax.tools.ForwardingJavaFileManager;
import javax.tools.JavaFileManager;
import javax.tools.JavaFileObject;
import javax.tools.JavaFileObject.Kind;
import javax.tools.SimpleJavaFileObject;
import javax.tools.StandardLocation;

/** Shows the compiler the class path through an overlay, and keeps what it compiles in that overlay. */
final class MemoryFiles extends ForwardingJavaFileManager<JavaFileManager> {
    private final Overlay overlay;

    MemoryFiles(JavaFileManager disk, Overlay overlay) {
        super(disk);
        this.overlay = overlay;
    }

    @Override
    public Iterable<JavaFileObject> list(Location location, String packageName, Set<Kind> kinds, boolean recurse)
            throws IOException {
        if (location == StandardLocation.CLASS_OUTPUT) {
            // There the compiler looks for the other classes of a named module.
            return list(StandardLocation.CLASS_PATH, packageName, kinds, recurse);
        }
        Iterable<JavaFileObject> onDisk = super.list(location, packageName, kinds, recurse);
        if (location != StandardLocation.CLASS_PATH) {
            return onDisk;
        }
        List<JavaFileObject> files = new ArrayList<>();
        for (JavaFileObject file : onDisk) {
            if (file.getKind() == Kind.CLASS && !overlay.covers(super.inferBinaryName(location, file))) {
                files.add(file);
            }
        }
        for (String name : overlay.compiled.keySet()) {
            if (name.substring(0, Math.max(0, name.lastIndexOf('.'))).equals(packageName)) {
                files.add(new Compiled(name));
            }
        }
        return files;
    }

    @Override
    public String inferBinaryName(Location location, JavaFileObject file) {
        return file instanceof Compiled ? ((Compiled) file).className : super.inferBinaryName(location, file);
    }

    @Override
    public JavaFileObject getJavaFileForOutput(Location location, String name, Kind kind, FileObject sibling)
            throws IOException {
        return kind == Kind.CLASS ? new Compiled(name) : super.getJavaFileForOutput(location, name, kind, null);
    }

    /** From Java 9 the compiler asks this of each source of a named module, and ours are on no disk. */
    public boolean contains(Location location, FileObject file) {
        return true;
    }

    @Override
    public boolean isSameFile(FileObject one, FileObject other) {
        boolean inMemory = one instanceof SimpleJavaFileObject || other instanceof SimpleJavaFileObject;
        return inMemory ? one == other : super.isSameFile(one, other);
    }

    static final class Source extends SimpleJavaFileObject {
        final String path;
        private final String text;

        Source(Path project, String path, String text) {
            super(project.resolve(path).toUri(), Kind.SOURCE);
            this.path = path;
            this.text = text;
        }

        @Override
        public CharSequence getCharContent(boolean ignoreEncodingErrors) {
            return text;
        }
    }

    private final class Compiled extends SimpleJavaFileObject {
        final String className;

        Compiled(String className) {
            super(URI.create("memory:///" + className.replace('.', '/') + ".class"), Kind.CLASS);
            this.className = className;
        }

        @Override
        public InputStream openInputStream() {
            return new ByteArrayInputStream(overlay.compiled.get(className));
        }

        @Override
        public OutputStream openOutputStream() {
            return new ByteArrayOutputStream() {
                @Override
                public void close() {
                    overlay.compiled.put(className, toByteArray());
                }
            };
        }
    }
}
