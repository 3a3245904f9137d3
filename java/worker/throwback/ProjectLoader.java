package throwback;

import java.io.File;
import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.security.CodeSigner;
import java.security.CodeSource;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;

/**
 * Loads all project and test classes afresh for one candidate, so no static field outlives it. Libraries stay warm in
 * the parent. The project comes first, as it does on the build tool's class path.
 */
final class ProjectLoader extends URLClassLoader {
    private final Overlay overlay;
    private final CodeSource mainClasses;

    static {
        registerAsParallelCapable();
    }

    ProjectLoader(Layout layout, Overlay overlay) throws IOException {
        super(urls(layout.files("run.classpath")), ProjectLoader.class.getClassLoader());
        this.overlay = overlay;
        mainClasses = new CodeSource(getURLs()[1], (CodeSigner[]) null);
    }

    private static URL[] urls(List<File> folders) throws IOException {
        List<URL> urls = new ArrayList<>();
        for (File folder : folders) {
            urls.add(folder.toURI().toURL());
        }
        return urls.toArray(new URL[0]);
    }

    @Override
    protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
        synchronized (getClassLoadingLock(name)) {
            Class<?> loaded = findLoadedClass(name);
            if (loaded != null) {
                return loaded;
            }
            byte[] bytes = overlay.compiled.get(name);
            if (bytes != null) {
                return defineClass(name, bytes, 0, bytes.length, mainClasses);
            }
            if (overlay.hidden.contains(name)) {
                throw new ClassNotFoundException(name);
            }
            return has(name) ? findClass(name) : getParent().loadClass(name);
        }
    }

    boolean has(String name) {
        return overlay.covers(name)
                || !name.startsWith("java.") && findResource(name.replace('.', '/') + ".class") != null;
    }

    @Override
    public URL getResource(String name) {
        URL ours = findResource(name);
        return ours != null ? ours : getParent().getResource(name);
    }

    @Override
    public Enumeration<URL> getResources(String name) throws IOException {
        List<URL> found = Collections.list(findResources(name));
        found.addAll(Collections.list(getParent().getResources(name)));
        return Collections.enumeration(found);
    }
}
