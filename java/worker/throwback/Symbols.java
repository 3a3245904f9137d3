package throwback;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.StringJoiner;
import java.util.regex.Pattern;
import javax.annotation.processing.AbstractProcessor;
import javax.annotation.processing.RoundEnvironment;
import javax.lang.model.SourceVersion;
import javax.lang.model.element.Element;
import javax.lang.model.element.ElementKind;
import javax.lang.model.element.ExecutableElement;
import javax.lang.model.element.Modifier;
import javax.lang.model.element.TypeElement;
import javax.lang.model.element.VariableElement;
import javax.lang.model.type.ArrayType;
import javax.lang.model.type.DeclaredType;
import javax.lang.model.type.ExecutableType;
import javax.lang.model.type.TypeKind;
import javax.lang.model.type.TypeMirror;
import javax.lang.model.util.ElementFilter;
import javax.lang.model.util.Elements;
import javax.lang.model.util.Types;

/**
 * Lists what code can use at the place of a marker method, and in the types of its parameters. As an annotation
 * processor it sees declarations before any body is compiled, and needs none of the compiler's own classes.
 */
final class Symbols extends AbstractProcessor {
    private static final String MARKER = "$symbols";
    private static final Pattern PACKAGES = Pattern.compile("\\b(?:[a-z_][\\w$]*\\.)+(?=[A-Z])");
    private static final int MAX_CONSTANT_CHARS = 60;

    private final Channel channel;
    private Elements elements;
    private Types types;
    /** The class of the marker. */
    private TypeElement here;

    Symbols(Channel channel) {
        this.channel = channel;
    }

    @Override
    public Set<String> getSupportedAnnotationTypes() {
        return Collections.singleton("*");
    }

    @Override
    public SourceVersion getSupportedSourceVersion() {
        return SourceVersion.latestSupported();
    }

    @Override
    public boolean process(Set<? extends TypeElement> annotations, RoundEnvironment round) {
        elements = processingEnv.getElementUtils();
        types = processingEnv.getTypeUtils();
        round.getRootElements().forEach(this::search);
        return false;
    }

    private void search(Element element) {
        if (element instanceof TypeElement) {
            element.getEnclosedElements().forEach(this::search);
        } else if (element.getKind() == ElementKind.METHOD && element.getSimpleName().contentEquals(MARKER)) {
            describeSurroundings((ExecutableElement) element);
        }
    }

    private void describeSurroundings(ExecutableElement marker) {
        here = (TypeElement) marker.getEnclosingElement();
        List<TypeElement> nested = new ArrayList<>();
        for (Element outer = here; outer instanceof TypeElement; outer = outer.getEnclosingElement()) {
            describe("enclosing", (TypeElement) outer);
            nested.addAll(ElementFilter.typesIn(elements.getAllMembers((TypeElement) outer)));
        }
        nested.stream().filter(this::isVisible).forEach(type -> describe("nested", type));
        for (int index = 0; index < marker.getParameters().size(); index++) {
            TypeMirror type = marker.getParameters().get(index).asType();
            while (type.getKind() == TypeKind.ARRAY) {
                type = ((ArrayType) type).getComponentType();
            }
            // Erasure turns a type variable into its bound.
            if (type.getKind() == TypeKind.DECLARED || type.getKind() == TypeKind.TYPEVAR) {
                describe(String.valueOf(index), (TypeElement) types.asElement(types.erasure(type)));
            }
        }
    }

    private void describe(String role, TypeElement type) {
        boolean isChecked = isA(type, Throwable.class) && !isA(type, RuntimeException.class) && !isA(type, Error.class);
        StringJoiner superclasses = new StringJoiner(" ");
        for (TypeMirror above = type.getSuperclass(); above.getKind() == TypeKind.DECLARED;
                above = ((TypeElement) types.asElement(above)).getSuperclass()) {
            superclasses.add(erased(above));
        }
        channel.send("type", role, type.getQualifiedName(), has(type, Modifier.STATIC), isChecked, superclasses);
        for (Element member : elements.getAllMembers(type)) {
            TypeElement owner = (TypeElement) member.getEnclosingElement();
            boolean isNoise = member instanceof TypeElement
                    || member.getSimpleName().toString().contains("$")
                    || owner.getQualifiedName().toString().matches("java\\.lang\\.(Object|Enum|Record)");
            if (!isNoise && isVisible(member)) {
                describe(member, types.asMemberOf((DeclaredType) type.asType(), member), !owner.equals(type));
            }
        }
    }

    private void describe(Element member, TypeMirror type, boolean isInherited) {
        String name = member.getSimpleName().toString();
        String kind;
        String text;
        if (member instanceof VariableElement) {
            Object constant = ((VariableElement) member).getConstantValue();
            String value = constant == null ? "" : " = " + elements.getConstantExpression(constant);
            kind = "field";
            text = brief(type) + " " + name + (value.length() <= MAX_CONSTANT_CHARS ? value : "");
        } else if (member.getKind() == ElementKind.METHOD) {
            ExecutableType method = (ExecutableType) type;
            kind = "method";
            text = brief(method.getReturnType()) + " " + name + signature((ExecutableElement) member, method);
        } else if (member.getKind() == ElementKind.CONSTRUCTOR && !isInherited) {
            kind = "constructor";
            name = member.getEnclosingElement().getSimpleName().toString();
            text = name + signature((ExecutableElement) member, (ExecutableType) type);
        } else {
            return;
        }
        boolean isField = member instanceof VariableElement;
        String result = erased(isField ? type : ((ExecutableType) type).getReturnType());
        int parameters = isField ? 0 : ((ExecutableType) type).getParameterTypes().size();
        boolean isVariadic = !isField && ((ExecutableElement) member).isVarArgs();
        channel.send("member", kind, name, has(member, Modifier.STATIC), isInherited, text, result, parameters, isVariadic);
    }

    /** Empty for a type variable, which may stand for anything. */
    private String erased(TypeMirror type) {
        switch (type.getKind()) {
            case ARRAY:
                return erased(((ArrayType) type).getComponentType()) + "[]";
            case DECLARED:
                return ((TypeElement) types.asElement(type)).getQualifiedName().toString();
            default:
                boolean isKeyword = type.getKind().isPrimitive() || type.getKind() == TypeKind.VOID;
                return isKeyword ? type.getKind().name().toLowerCase(Locale.ROOT) : "";
        }
    }

    private static String signature(ExecutableElement method, ExecutableType type) {
        StringJoiner parameters = new StringJoiner(", ", "(", ")");
        for (int index = 0, count = type.getParameterTypes().size(); index < count; index++) {
            String parameter = brief(type.getParameterTypes().get(index));
            if (method.isVarArgs() && index == count - 1) {
                parameter = parameter.replaceFirst("\\[]$", "...");
            }
            // The compiler makes up names that a class file lacks.
            String name = method.getParameters().get(index).getSimpleName().toString();
            parameters.add(name.matches("arg\\d+") ? parameter : parameter + " " + name);
        }
        StringJoiner thrown = new StringJoiner(", ", " throws ", "").setEmptyValue("");
        type.getThrownTypes().forEach(exception -> thrown.add(brief(exception)));
        return parameters.toString() + thrown;
    }

    private static String brief(TypeMirror type) {
        return PACKAGES.matcher(type.toString()).replaceAll("");
    }

    private boolean isVisible(Element member) {
        if (has(member, Modifier.PRIVATE)) {
            return outermost(member).equals(outermost(here));
        }
        if (has(member, Modifier.PUBLIC) || elements.getPackageOf(member).equals(elements.getPackageOf(here))) {
            return true;
        }
        boolean isInherited = false;
        for (Element outer = here; outer instanceof TypeElement; outer = outer.getEnclosingElement()) {
            isInherited |= types.isSubtype(outer.asType(), types.erasure(member.getEnclosingElement().asType()));
        }
        return isInherited && has(member, Modifier.PROTECTED) && member.getKind() != ElementKind.CONSTRUCTOR;
    }

    private static Element outermost(Element element) {
        Element outer = element.getEnclosingElement();
        return outer instanceof TypeElement ? outermost(outer) : element;
    }

    private boolean isA(TypeElement type, Class<?> ancestor) {
        return types.isSubtype(type.asType(), elements.getTypeElement(ancestor.getName()).asType());
    }

    private static boolean has(Element element, Modifier modifier) {
        return element.getModifiers().contains(modifier);
    }
}
