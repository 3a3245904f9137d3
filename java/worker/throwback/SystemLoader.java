package throwback;

import java.io.File;
import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.Enumeration;

/**
 * The JVM's system class loader. Under the build tool that one has the project on its path, and tests rely on it, so
 * ours leads to the current candidate's loader.
 */
public final class SystemLoader extends URLClassLoader {
    static volatile ProjectLoader current;
    /** The JVM remembers a class that came through here, and would give it to the next candidate too. */
    static volatile boolean gaveProjectClass;

    static {
        registerAsParallelCapable();
    }

    public SystemLoader(ClassLoader parent) {
        super(new URL[0], parent);
    }

    @Override
    protected Class<?> findClass(String name) throws ClassNotFoundException {
        ProjectLoader project = current;
        if (project == null || !project.has(name)) {
            return super.findClass(name);
        }
        gaveProjectClass = true;
        return project.loadClass(name);
    }

    @Override
    public URL getResource(String name) {
        ProjectLoader project = current;
        return project == null ? super.getResource(name) : project.getResource(name);
    }

    @Override
    public Enumeration<URL> getResources(String name) throws IOException {
        ProjectLoader project = current;
        return project == null ? super.getResources(name) : project.getResources(name);
    }

    /** The JVM calls this for each {@code -javaagent}. */
    void appendToClassPathForInstrumentation(String jar) throws IOException {
        addURL(new File(jar).toURI().toURL());
    }
}
