//! Reads a Java expression a byte at a time, and refuses the first byte that cannot lead to one that we allow.
//!
//! It has no assignment, increment, lambda, comment or line break. It follows types only as far as needed to know
//! the members after a dot, and to refuse the commonest slips.

use super::names::{Arities, Base, Meaning, Name, Names, Type};

const OPERATORS: [&str; 21] = [
    "&&", "||", "==", "!=", "<=", ">=", "<", ">", "<<", ">>", ">>>", "+", "-", "*", "/", "%", "&", "|", "^",
    "?", ":",
];
/// A small model can go on for ever. Past these, only what leads to the end is allowed.
const LONG_STRING: usize = 160;
const LONG_EXPRESSION: usize = 400;

#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub names: &'a Names,
    pub locals: &'a [Name],
    /// The parameter of an inserted `catch`.
    pub caught: Option<&'a Name>,
}

/// What follows an opening parenthesis, up to and with the one that closes it.
#[derive(Clone, Debug)]
pub(super) struct Expression {
    /// The open brackets, from the outermost.
    frames: Vec<Frame>,
    state: State,
    text: Vec<u8>,
}

#[derive(Clone, Copy, Debug)]
struct Frame {
    bracket: Bracket,
    commas: usize,
    has_operator: bool,
    /// Since the last `&&` or `||`.
    has_comparison: bool,
    /// Of the operand being read.
    needs: Needs,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Bracket {
    Condition,
    Group,
    Call(Type, Arities),
    Index(Type),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Needs {
    Anything,
    NotNull,
    Number,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Operand,
    /// It starts at this byte of the text, as does an operator.
    Word(Place, usize),
    Number,
    Quoted {
        quote: u8,
        start: usize,
        is_escaped: bool,
    },
    Value(Type),
    TypeName(Base),
    /// Within the brackets of `instanceof byte[]`.
    Dimension,
    Operator(Type, usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Place {
    Bare,
    MemberOf(Type),
    StaticMemberOf(Base),
    AfterNew,
    AfterInstanceof,
}

impl Frame {
    fn new(bracket: Bracket) -> Self {
        Self { bracket, commas: 0, has_operator: false, has_comparison: false, needs: Needs::Anything }
    }
}

impl Expression {
    pub fn condition() -> Self {
        Self::inside(Bracket::Condition)
    }

    pub fn arguments(arities: Arities) -> Self {
        Self::inside(Bracket::Call(Type::UNKNOWN, arities))
    }

    fn inside(bracket: Bracket) -> Self {
        Self { frames: vec![Frame::new(bracket)], state: State::Operand, text: Vec::new() }
    }

    pub fn is_closed(&self) -> bool {
        self.frames.is_empty()
    }

    /// Without its spaces and its last parenthesis.
    pub fn key(&self) -> Vec<u8> {
        self.text[..self.text.len() - 1].iter().copied().filter(|&byte| byte != b' ').collect()
    }

    /// After `None` it is of no more use.
    pub fn push(&mut self, byte: u8, scope: Scope) -> Option<()> {
        let is_quoted = matches!(self.state, State::Quoted { .. });
        let is_second_space = byte == b' ' && self.text.last().is_none_or(|&last| last == b' ');
        (!byte.is_ascii_control() && (is_quoted || byte.is_ascii() && !is_second_space)).then_some(())?;
        self.state = self.next(self.state, byte, scope)?;
        self.text.push(byte);
        Some(())
    }

    fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("a closed expression takes no bytes")
    }

    fn open(&mut self, bracket: Bracket) -> Option<State> {
        self.frames.push(Frame::new(bracket));
        Some(State::Operand)
    }

    fn next(&mut self, state: State, byte: u8, scope: Scope) -> Option<State> {
        match state {
            State::Operand => self.operand(byte, scope),
            State::Word(place, start) => self.word(place, start, byte, scope),
            State::Number if byte.is_ascii_hexdigit() || b"._xL".contains(&byte) => Some(state),
            State::Number => self.after_value(Type::NUMBER, byte, scope),
            State::Quoted { quote, start, is_escaped } => {
                let (len, longest) = (self.text.len() - start, if quote == b'"' { LONG_STRING } else { 2 });
                match byte {
                    // No `\u`, which can end a string unseen.
                    _ if is_escaped => b"btnfr0\"'\\".contains(&byte).then_some(State::Quoted {
                        quote,
                        start,
                        is_escaped: false,
                    }),
                    b'"' if quote == byte => {
                        Some(State::Value(Type::of(scope.names.string.map_or(Base::Unknown, Base::Class))))
                    }
                    b'\'' if quote == byte => (len > 1).then_some(State::Value(Type::NUMBER)),
                    _ => (len < longest).then_some(State::Quoted { quote, start, is_escaped: byte == b'\\' }),
                }
            }
            State::Value(value) => self.after_value(value, byte, scope),
            State::TypeName(base) => match byte {
                b'.' => Some(State::Word(Place::StaticMemberOf(base), self.text.len() + 1)),
                b')' if self.frame().bracket == Bracket::Group && !self.frame().has_operator => {
                    // A cast, whose type is not followed.
                    self.frames.pop();
                    self.frame().has_operator = true;
                    Some(State::Operand)
                }
                _ => None,
            },
            State::Dimension => (byte == b']').then_some(State::Value(Type::BOOLEAN)),
            State::Operator(left, start) => self.operator(left, start, byte, scope),
        }
    }

    fn operand(&mut self, byte: u8, scope: Scope) -> Option<State> {
        let (last, start) = (self.text.last().copied().unwrap_or(b'('), self.text.len());
        if let Bracket::Call(result, arities) = self.frame().bracket
            && last == b'('
        {
            if byte == b')' && arities.allows(0) {
                self.frames.pop();
                return Some(State::Value(result));
            }
            arities.allows_more_than(0).then_some(())?;
        }
        match byte {
            b' ' if last != b'(' => Some(State::Operand),
            b'(' => self.open(Bracket::Group),
            b'!' | b'-' | b'~' if last != byte => {
                self.frame().has_operator = true;
                Some(State::Operand)
            }
            b'0'..=b'9' => Some(State::Number),
            b'"' | b'\'' => Some(State::Quoted { quote: byte, start, is_escaped: false }),
            _ => self.word(Place::Bare, start, byte, scope),
        }
    }

    fn word(&mut self, place: Place, start: usize, byte: u8, scope: Scope) -> Option<State> {
        let needs = self.frame().needs;
        let (word, of_types) = (&self.text[start..], [Name::new("class", Meaning::Value(Type::UNKNOWN))]);
        let this = match place {
            Place::StaticMemberOf(base @ Base::Class(_)) => {
                Some(Name::new("this", Meaning::Value(Type::of(base))))
            }
            _ => None,
        };
        let members = |index: usize| &scope.names.classes[index].members[..];
        let lists: Option<[&[Name]; 3]> = match place {
            _ if !scope.names.is_checked => None,
            Place::MemberOf(Type { dimensions: 1.., .. }) => Some([&scope.names.array_members, &[], &[]]),
            Place::MemberOf(Type { base: Base::Class(index), .. }) => Some([members(index), &[], &[]]),
            Place::StaticMemberOf(Base::Class(index)) => Some([members(index), &of_types, this.as_slice()]),
            Place::StaticMemberOf(Base::Number) => Some([&of_types, &[], &[]]),
            Place::MemberOf(_) | Place::StaticMemberOf(_) => None,
            _ => Some([scope.caught.map_or(&[], std::slice::from_ref), scope.locals, &scope.names.globals]),
        };
        let fits = |name: &&Name| match (place, name.meaning) {
            (Place::AfterInstanceof, meaning) => matches!(meaning, Meaning::TypeName(_)),
            (Place::AfterNew, meaning) => {
                matches!(meaning, Meaning::TypeName(Base::Class(_)))
            }
            (Place::StaticMemberOf(_), _) => name.is_static,
            (_, meaning) => meaning != Meaning::Null || needs == Needs::Anything,
        };
        let mut endings = (lists.into_iter().flatten().flatten().filter(fits))
            .filter_map(|name| Some((name.text.as_bytes().strip_prefix(word)?, name.meaning)));
        if byte.is_ascii_alphabetic() || b"_$".contains(&byte) || byte.is_ascii_digit() && !word.is_empty() {
            let goes_on = lists.is_none() || endings.any(|(rest, _)| rest.first() == Some(&byte));
            return goes_on.then_some(State::Word(place, start));
        }

        let is_call = byte == b'(' && place != Place::AfterNew;
        let meaning = match lists {
            _ if word.is_empty() => return None,
            None if is_call => Meaning::Method(Type::UNKNOWN, Arities::ANY),
            None if word == b"new" => Meaning::New,
            None => Meaning::Value(Type::UNKNOWN),
            Some(_) => {
                endings.find(|(rest, it)| rest.is_empty() && matches!(it, Meaning::Method(..)) == is_call)?.1
            }
        };
        match (place, meaning) {
            (Place::AfterNew, _) if byte == b'(' => self.open(Bracket::Call(Type::UNKNOWN, Arities::ANY)),
            (Place::AfterNew, _) => None,
            (Place::AfterInstanceof, _) if byte == b'[' => Some(State::Dimension),
            (Place::AfterInstanceof, _) => self.after_value(Type::BOOLEAN, byte, scope),
            (_, Meaning::Method(result, arities)) => self.open(Bracket::Call(result, arities)),
            (_, Meaning::Value(value)) => self.after_value(value, byte, scope),
            (_, Meaning::TypeName(base)) => self.next(State::TypeName(base), byte, scope),
            (_, Meaning::New) => (byte == b' ').then_some(State::Word(Place::AfterNew, self.text.len() + 1)),
            (_, Meaning::Null) => {
                self.after_value(Type::UNKNOWN, byte, scope).filter(|_| !b".[".contains(&byte))
            }
        }
    }

    fn after_value(&mut self, value: Type, byte: u8, scope: Scope) -> Option<State> {
        let (frame, is_spaced, end) = (*self.frame(), self.text.last() == Some(&b' '), self.text.len());
        match byte {
            b'.' => {
                return (!value.is_primitive() && !is_spaced)
                    .then_some(State::Word(Place::MemberOf(value), end + 1));
            }
            b'[' if value.dimensions > 0 || value == Type::UNKNOWN => {
                return self
                    .open(Bracket::Index(Type { dimensions: value.dimensions.saturating_sub(1), ..value }));
            }
            _ if frame.needs == Needs::Number && is_object(value, scope) => return None,
            _ => {}
        }
        let can_go_on = end < LONG_EXPRESSION || !self.can_be_true(value, scope);
        let result = match (byte, frame.bracket) {
            (b' ', _) => return can_go_on.then_some(State::Value(value)),
            (b',', Bracket::Call(_, arities)) if arities.allows_more_than(frame.commas + 1) && !is_spaced => {
                *self.frame() = Frame { commas: frame.commas + 1, ..Frame::new(frame.bracket) };
                return Some(State::Operand);
            }
            (b')', Bracket::Call(result, arities)) if arities.allows(frame.commas + 1) => result,
            (b')', Bracket::Condition) if self.can_be_true(value, scope) => Type::BOOLEAN,
            (b')', Bracket::Group) => {
                if frame.has_operator {
                    Type::UNKNOWN
                } else {
                    value
                }
            }
            (b']', Bracket::Index(element)) => element,
            (b'i', _) if !is_spaced || value.is_primitive() => return None,
            _ => return self.operator(value, end, byte, scope).filter(|_| can_go_on || is_spaced),
        };
        self.frames.pop();
        Some(State::Value(result))
    }

    /// Whether what has been read since the last `&&` or `||`, and ends with `value`, may be a truth value.
    fn can_be_true(&mut self, value: Type, scope: Scope) -> bool {
        self.frame().has_comparison || !(value == Type::NUMBER || is_object(value, scope))
    }

    fn operator(&mut self, left: Type, start: usize, byte: u8, scope: Scope) -> Option<State> {
        let is_condition = self.frame().bracket == Bracket::Condition;
        let can_be_true = self.can_be_true(left, scope);
        let is_allowed = |operator: &&str| match *operator {
            "&&" | "||" | "?" => can_be_true,
            "+" => !(is_condition && is_object(left, scope)),
            "==" | "!=" | ":" | "instanceof " => true,
            _ => !is_object(left, scope),
        };
        let (written, mut operators) =
            (&self.text[start..], OPERATORS.into_iter().chain(["instanceof "]).filter(is_allowed));
        match operators
            .clone()
            .find(|it| it.as_bytes().strip_prefix(written).is_some_and(|rest| rest.first() == Some(&byte)))
        {
            Some("instanceof ") if byte == b' ' => {
                (self.frame().has_operator, self.frame().has_comparison) = (true, true);
                return Some(State::Word(Place::AfterInstanceof, self.text.len() + 1));
            }
            Some(_) => return Some(State::Operator(left, start)),
            None => {}
        }
        let operator = operators.find(|operator| operator.as_bytes() == written)?;
        let frame = self.frame();
        frame.has_operator = true;
        frame.has_comparison = match operator {
            "&&" | "||" => false,
            "==" | "!=" | "<=" | ">=" | "<" | ">" => true,
            _ => frame.has_comparison,
        };
        frame.needs = match operator {
            "==" | "!=" if left.is_primitive() => Needs::NotNull,
            "&&" | "||" => Needs::NotNull,
            "==" | "!=" | "+" | "?" | ":" => Needs::Anything,
            _ => Needs::Number,
        };
        self.operand(byte, scope)
    }
}

/// Whether it is surely neither a number nor a truth value.
fn is_object(value: Type, scope: Scope) -> bool {
    value.dimensions > 0 || matches!(value.base, Base::Class(index) if !scope.names.classes[index].is_box)
}

#[cfg(test)]
mod tests {
    use super::super::names::Class;
    use super::*;

    fn accepts(condition: &str, is_checked: bool) -> bool {
        let (list, mut names) = (Type::of(Base::Class(0)), Names::default());
        let method = |name, result| Name {
            is_static: false,
            ..Name::new(name, Meaning::Method(result, Arities::ANY))
        };
        let members =
            vec![method("size", Type::NUMBER), method("rest", list), method("first", Type::UNKNOWN)];
        names.classes = vec![Class { members, is_box: false }];
        names.array_members = vec![Name::new("length", Meaning::Value(Type::NUMBER))];
        names.globals =
            vec![Name::new("null", Meaning::Null), Name::new("List", Meaning::TypeName(list.base))];
        names.is_checked = is_checked;
        let values = [("n", Type::NUMBER), ("list", list), ("lists", Type { dimensions: 1, ..list })];
        let locals = values.map(|(name, value)| Name::new(name, Meaning::Value(value)));
        let (scope, mut expression) =
            (Scope { names: &names, locals: &locals, caught: None }, Expression::condition());
        let mut bytes = condition.bytes().chain([b')']);
        bytes.all(|byte| !expression.is_closed() && expression.push(byte, scope).is_some())
            && expression.is_closed()
    }

    #[test]
    fn members_are_those_of_their_receiver() {
        for (condition, is_right) in [
            ("list == null || list.rest().size() >= n - -1", true),
            ("lists[n].size()>lists.length && !(list instanceof List)", true),
            ("list.first().anything(\"a)\\\"\", ')', 1.5f) != (List) list", true),
            ("((List) list.first()).size() % 2 == 0", true),
            ("list.first() instanceof List[]", true),
            ("list.length == 0", false),
            ("lists.size() == 0", false),
            ("list.size == 0", false),
            ("size() == 0", false),
            ("List.size() == 0", false),
            ("n.size() == 0", false),
            ("n == null", false),
            ("list < 0", false),
            ("n < list", false),
            ("list.size()", false),
            ("list || n > 0", false),
        ] {
            assert_eq!(accepts(condition, true), is_right, "{condition}");
            assert!(is_right || accepts(condition, false), "only the names refuse {condition}");
        }
    }

    #[test]
    fn nothing_assigns_or_leaves_the_parentheses() {
        for condition in [
            "(n = 1) > 0",
            "n++ > 0",
            "--n > 0",
            "n-- > 0",
            "(n += 1) > 0",
            "(n >>= 1) > 0",
            "list.first().run(() -> n)",
            "n > 0) return; if (n > 0",
            "n > 0 /* a */",
            "n > 0 // a\n",
            r#"list.first().is("\u0022")"#,
        ] {
            assert!(!accepts(condition, true) && !accepts(condition, false), "{condition}");
        }
    }
}
