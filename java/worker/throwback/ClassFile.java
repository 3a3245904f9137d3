package throwback;

import java.io.ByteArrayInputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;

/** The little that we need of a class file: where it came from, what it offers others, and what it refers to. */
final class ClassFile {
    private static final int SYNTHETIC = 0x1000;

    /** The binary name, as in {@code a.b.Outer$Inner}. */
    final String name;
    final List<String> supertypes = new ArrayList<>();
    /** One line for each declaration that other source files can see. */
    final Set<String> api = new TreeSet<>();
    /** The constants that the compiler copies into other classes, leaving no trace of where they came from. */
    final Set<String> constants = new TreeSet<>();

    private final Object[] pool;
    private String sourceFile;

    ClassFile(byte[] bytes) throws IOException {
        DataInputStream in = new DataInputStream(new ByteArrayInputStream(bytes));
        in.skipBytes(8);
        pool = new Object[in.readUnsignedShort()];
        for (int i = 1; i < pool.length; i++) {
            pool[i] = readConstant(in);
            if (pool[i] instanceof Long || pool[i] instanceof Double) {
                i++;
            }
        }
        int flags = in.readUnsignedShort();
        name = className(in);
        supertypes.add(className(in));
        for (int left = in.readUnsignedShort(); left > 0; left--) {
            supertypes.add(className(in));
        }
        readMembers(in);
        readMembers(in);
        api.add(name + " " + flags + " " + supertypes + readAttributes(in, name));
        if (name.matches(".*\\$[0-9].*")) {
            api.clear(); // Anonymous and local classes cannot be named from another file.
        }
    }

    /** The source's path below its root, as in {@code a/b/Outer.java}. */
    String sourcePath() {
        int simpleName = name.lastIndexOf('.') + 1;
        String file = sourceFile != null ? sourceFile : name.substring(simpleName).replaceFirst("\\$.*", "") + ".java";
        return name.substring(0, simpleName).replace('.', '/') + file;
    }

    /** Errs towards yes: a name that starts with one of these counts. */
    boolean mentionsAny(Set<String> classes) {
        for (String other : classes) {
            String internalName = other.replace('.', '/');
            for (Object constant : pool) {
                if (constant instanceof String && ((String) constant).contains(internalName)) {
                    return true;
                }
            }
        }
        return false;
    }

    private static Object readConstant(DataInputStream in) throws IOException {
        int tag = in.readUnsignedByte();
        switch (tag) {
            case 1:
                return in.readUTF();
            case 3:
                return in.readInt();
            case 4:
                return in.readFloat();
            case 5:
                return in.readLong();
            case 6:
                return in.readDouble();
            case 7: case 8: case 16: case 19: case 20:
                return in.readChar(); // The index of a text.
            case 15:
                in.skipBytes(3);
                return null;
            case 9: case 10: case 11: case 12: case 17: case 18:
                in.skipBytes(4);
                return null;
            default:
                throw new IOException("unknown constant pool tag " + tag);
        }
    }

    private String constant(DataInputStream in) throws IOException {
        Object value = pool[in.readUnsignedShort()];
        return String.valueOf(value instanceof Character ? pool[(Character) value] : value);
    }

    private String className(DataInputStream in) throws IOException {
        return constant(in).replace('/', '.');
    }

    private void readMembers(DataInputStream in) throws IOException {
        for (int left = in.readUnsignedShort(); left > 0; left--) {
            int flags = in.readUnsignedShort();
            String member = name + "." + constant(in) + constant(in);
            String attributes = readAttributes(in, member);
            if ((flags & (Modifier.PRIVATE | SYNTHETIC)) == 0 && !member.endsWith("<clinit>()V")) {
                api.add(member + " " + flags + attributes);
            }
        }
    }

    /** Returns those attributes that decide whether a use of their owner compiles. */
    private String readAttributes(DataInputStream in, String owner) throws IOException {
        StringBuilder visible = new StringBuilder();
        for (int left = in.readUnsignedShort(); left > 0; left--) {
            String attribute = constant(in);
            int length = in.readInt();
            if (attribute.equals("SourceFile")) {
                sourceFile = constant(in);
            } else if (attribute.equals("ConstantValue")) {
                constants.add(owner + "=" + constant(in));
            } else if (attribute.equals("Signature")) {
                visible.append(' ').append(constant(in));
            } else if (attribute.equals("Exceptions")) {
                for (int count = in.readUnsignedShort(); count > 0; count--) {
                    String exception = className(in);
                    visible.append(isKnownUnchecked(exception) ? "" : " throws " + exception);
                }
            } else {
                in.skipBytes(length);
            }
        }
        return visible.toString();
    }

    /** Answers often add {@code throws IllegalArgumentException}, which can break no caller. */
    private static boolean isKnownUnchecked(String exception) {
        try {
            Class<?> type = Class.forName(exception, false, null);
            return RuntimeException.class.isAssignableFrom(type) || Error.class.isAssignableFrom(type);
        } catch (ClassNotFoundException notInTheJdk) {
            return false;
        }
    }
}
