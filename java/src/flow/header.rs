//! Finds methods, and where each ends, without trusting the braces.

use super::lexer::Token;
use super::{Code, Header};

pub(super) fn find(code: &Code) -> Vec<Header> {
    let closers = closers(&code.tokens);
    (0..code.tokens.len()).filter_map(|name| header_at(code, name, &closers)).collect()
}

/// For each `(` and `{`, the place of its closer, if it has one.
fn closers(tokens: &[Token]) -> Vec<Option<usize>> {
    let (mut closers, mut parentheses, mut braces) = (vec![None; tokens.len()], Vec::new(), Vec::new());
    for (place, token) in tokens.iter().enumerate() {
        match token.text {
            "(" => parentheses.push(place),
            "{" => braces.push(place),
            ")" => parentheses.pop().into_iter().for_each(|opener| closers[opener] = Some(place)),
            "}" => braces.pop().into_iter().for_each(|opener| closers[opener] = Some(place)),
            _ => {}
        }
    }
    closers
}

fn header_at(code: &Code, name: usize, closers: &[Option<usize>]) -> Option<Header> {
    let tokens = &code.tokens;
    let text = |place: usize| tokens.get(place).map_or("", |token| token.text);
    let before = text(name.wrapping_sub(1));
    if !tokens[name].is_name() || text(name + 1) != "(" || ["new", ".", "@", "record"].contains(&before) {
        return None;
    }
    let close = closers[name + 1]?;
    let has_type = name > 0 && (tokens[name - 1].is_name() || matches!(before, ">" | "]"));
    let parameters = &tokens[name + 2..close];
    // An enum constant can have arguments and a body too.
    let declares = || parameters.windows(2).any(|pair| pair[1].is_name() && pair[0].can_end_expression());
    if !has_type && !parameters.is_empty() && !declares() && !parameters.iter().any(|it| it.text == ">") {
        return None;
    }
    let mut body = close + 1;
    while matches!(text(body), "[" | "]" | "throws" | "," | ".") {
        body += 1 + usize::from(!matches!(text(body), "[" | "]") && tokens.get(body + 1)?.is_name());
    }
    let (first, indent) = (tokens.get(body)?, tokens[name].indent);
    let lacks_brace = !code.is_well_formed && has_type && first.starts_line && first.indent > indent;
    if first.text != "{" && !(lacks_brace && starts_declaration(tokens, name)) {
        return None;
    }

    let matched = closers[body].filter(|_| first.text == "{");
    let inner = body + usize::from(first.text == "{");
    let is_laid_out = tokens.get(inner).is_some_and(|token| token.starts_line && token.indent > indent);
    let end = match matched {
        Some(closer) if code.is_well_formed || !is_laid_out || tokens[closer].indent == indent => closer + 1,
        _ if !is_laid_out => tokens.len(),
        _ => match (inner..tokens.len()).find(|&it| tokens[it].starts_line && tokens[it].indent <= indent) {
            Some(place) => place + usize::from(text(place) == "}" && tokens[place].indent == indent),
            None => tokens.len(),
        },
    };
    Some(Header {
        name: tokens[name].text.to_owned(),
        parameters: code.words(name + 2..close),
        types: types_of(parameters),
        lines: tokens[name].line..=tokens[end - 1].line,
        tokens: name..end,
        body,
    })
}

/// Whether only modifiers and a type stand before the name on its line.
fn starts_declaration(tokens: &[Token], name: usize) -> bool {
    let line = tokens[..name].iter().rev().take_while(|token| token.line == tokens[name].line);
    !tokens[name].starts_line && { line }.all(|token| token.is_name() || "<>[],.?&@".contains(token.text))
}

fn types_of(parameters: &[Token]) -> String {
    let (mut types, mut depth) = (String::new(), 0);
    for (place, token) in parameters.iter().enumerate() {
        depth += isize::from(token.text == "<") - isize::from(token.text == ">");
        let is_name =
            token.is_name() && depth == 0 && parameters.get(place + 1).is_none_or(|next| next.text == ",");
        let is_annotation = token.text == "@" || place > 0 && parameters[place - 1].text == "@";
        types += if is_name || is_annotation || token.text == "final" { "" } else { token.text };
    }
    types
}
