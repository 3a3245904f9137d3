//! The values worth trying in place of one: null, empty, blank, bounds, and those beside what the code mentions.

use throwback_java::source::simple_name;

const EXTREMES: [&str; 4] = ["Integer.MAX_VALUE", "Integer.MIN_VALUE", "Long.MAX_VALUE", "Long.MIN_VALUE"];
/// Numbers above this are not tried as sizes, and may not be cheap as anything else.
const LARGE: i64 = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// With what must precede an `int` expression for it to be of this type.
    Whole(&'static str),
    Real(&'static str),
    Character,
    Truth,
    Text,
    Other,
}

impl Kind {
    pub fn of_type(name: &str) -> Self {
        match simple_name(name) {
            "int" | "Integer" => Self::Whole(""),
            "long" | "Long" => Self::Whole("(long) "),
            "short" | "Short" => Self::Whole("(short) "),
            "byte" | "Byte" => Self::Whole("(byte) "),
            "double" | "Double" => Self::Real("(double) "),
            "float" | "Float" => Self::Real("(float) "),
            "char" | "Character" => Self::Character,
            "boolean" | "Boolean" => Self::Truth,
            "String" | "CharSequence" => Self::Text,
            _ => Self::Other,
        }
    }

    pub fn of_literal(text: &str) -> Self {
        match text.trim_start_matches('-').chars().next() {
            Some('"') => Self::Text,
            Some('\'') => Self::Character,
            _ if matches!(text, "true" | "false") => Self::Truth,
            _ if text.parse::<i32>().is_ok() => Self::Whole(""),
            _ if whole(text).is_some() => Self::Whole("(long) "),
            Some('0'..='9' | '.') if text.ends_with(['f', 'F']) => Self::Real("(float) "),
            Some('0'..='9' | '.') if text.contains('.') => Self::Real("(double) "),
            _ => Self::Other,
        }
    }
}

/// What a guard might compare a value with.
#[derive(Default)]
pub(super) struct Landmarks {
    /// Of the reference. Each is an expression of any type.
    pub constants: Vec<String>,
    /// Numbers in the test: its literals, other arguments, and their sizes.
    pub quantities: Vec<String>,
}

impl Landmarks {
    fn constants_of(&self, kind: Kind) -> impl Iterator<Item = &String> {
        self.constants.iter().filter(move |constant| Kind::of_literal(constant) == kind)
    }

    /// Those of an unknown type too, since the compiler weeds out the wrong ones.
    fn numbers(&self) -> impl Iterator<Item = &String> {
        let is_number =
            |it: &&String| !matches!(Kind::of_literal(it), Kind::Text | Kind::Truth | Kind::Character);
        self.constants.iter().filter(is_number).chain(&self.quantities)
    }
}

/// Expressions to try in place of `old`, the most promising first. Some may not compile.
pub(super) fn in_place_of(old: &str, kind: Kind, landmarks: &Landmarks) -> Vec<String> {
    let list = |values: &[&str]| values.iter().map(|value| value.to_string()).collect::<Vec<_>>();
    match kind {
        Kind::Whole(cast) => {
            let near = [old].into_iter().chain(landmarks.numbers().map(String::as_str)).flat_map(around);
            let values = list(&["0", "-1", "1"]).into_iter().chain(near).chain(list(&["2", "-2"]));
            values.chain(list(&EXTREMES)).map(|value| with_cast(cast, &value)).collect()
        }
        Kind::Real(cast) => {
            let mut values = list(&["Double.NaN", "Double.POSITIVE_INFINITY", "Double.NEGATIVE_INFINITY"]);
            for number in ["0", old, "1", "-1"].into_iter().chain(landmarks.numbers().map(String::as_str)) {
                let number = with_cast(cast, number);
                values.extend([format!("Math.nextUp({number})"), format!("-Math.nextUp(-{number})")]);
                values.extend(around(&number));
            }
            values.iter().map(|value| with_cast(cast, value)).collect()
        }
        Kind::Character => {
            let near = landmarks.constants.iter().map(String::as_str).chain([old]).flat_map(around);
            let usual = list(&["' '", r"'\0'", r"'\n'", r"'\r'", "'a'", "'0'", r"'\uffff'"]);
            near.map(|value| with_cast("(char) ", &value)).chain(usual).collect()
        }
        Kind::Truth => list(&["true", "false"]),
        Kind::Text => {
            let mut values = list(&[r#""""#, r#"" ""#, r#""a""#, r#""0""#, r#""-1""#, r#""ab""#]);
            for constant in landmarks.constants_of(Kind::Text).chain(landmarks.constants_of(Kind::Character))
            {
                values.extend([format!("\"\" + {constant}"), format!("\"\" + {constant} + ({old})")]);
                values.push(format!("\"\" + ({old}) + {constant}"));
            }
            values.extend([
                format!("({old}) + \"a\""),
                format!("({old}) + \" \""),
                format!("({old}).substring(1)"),
                format!("({old}).substring(0, ({old}).length() - 1)"),
                format!("({old}) + ({old})"),
            ]);
            values.extend(
                sizes(landmarks).map(|size| format!("new String(new char[{size}]).replace('\\0', '1')")),
            );
            values
        }
        Kind::Other => Vec::new(),
    }
}

/// Empty and small values of an array or a collection type, as written in a declaration.
pub(super) fn containers(type_name: &str, landmarks: &Landmarks) -> Vec<String> {
    let type_name = type_name.replace("...", "[]");
    if let Some((element, rest)) = type_name.split_once("[]") {
        let element = element.split('<').next().unwrap_or(element);
        return [0, 1, 2]
            .into_iter()
            .chain(sizes(landmarks))
            .map(|size| format!("new {element}[{size}]{rest}"))
            .collect();
    }
    let class = match simple_name(&type_name) {
        "Iterable" | "Collection" | "List" => "ArrayList",
        "Set" => "HashSet",
        "Map" => "HashMap",
        _ => return Vec::new(),
    };
    vec![format!("new java.util.{class}()")]
}

/// The array `old` with one element less, and with a zero or null more.
pub(super) fn resized(type_name: &str, old: &str) -> Vec<String> {
    let is_array = type_name.ends_with("[]") && old != "null";
    let steps = ["- 1", "+ 1"].into_iter().filter(|_| is_array);
    steps.map(|step| format!("java.util.Arrays.copyOf({old}, ({old}).length {step})")).collect()
}

pub(super) fn is_extreme(value: &str) -> bool {
    let numbers = value.split(|letter: char| !letter.is_ascii_alphanumeric()).filter_map(whole);
    value.contains("_VALUE") || value.contains("<<") || numbers.into_iter().any(|number| number > LARGE)
}

fn sizes(landmarks: &Landmarks) -> impl Iterator<Item = i64> {
    let constants = landmarks.constants.iter().filter_map(|constant| whole(constant));
    constants.filter(|size| (2..LARGE).contains(size)).flat_map(|size| size - 1..=size + 1)
}

/// A number, and one on either side.
pub(super) fn around(number: &str) -> [String; 3] {
    match whole(number).filter(|value| value.unsigned_abs() < i32::MAX as u64) {
        Some(value) => [value, value + 1, value - 1].map(|value| value.to_string()),
        None => [number.to_owned(), format!("({number}) + 1"), format!("({number}) - 1")],
    }
}

fn whole(text: &str) -> Option<i64> {
    text.trim_end_matches(['l', 'L']).replace('_', "").parse().ok()
}

fn with_cast(cast: &str, value: &str) -> String {
    match cast {
        "" => value.to_owned(),
        "(long) " if value.parse::<i64>().is_ok() => format!("{value}L"),
        _ => format!("{cast}({value})"),
    }
}
