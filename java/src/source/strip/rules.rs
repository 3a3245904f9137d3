//! The rules for `catch`, `if` and lone throws, and what follows when a removal leaves something empty.

use tree_sitter::Node;

use super::{Step, StripError};
use crate::source::tree::{self, child_of_kind, children, statements};
use crate::source::{Edit, Source};

impl Source {
    pub(super) fn remove_throw(&self, throw: Node<'_>) -> Step {
        let catch = tree::ancestors(throw).filter(|node| node.kind() == "catch_clause").last();
        if let Some(catch) = catch {
            return self.remove_clause(catch);
        }
        let holder = tree::ancestors(throw).find(|node| node.kind() != "block");
        if let Some(case) = holder.filter(|node| super::switch::is_case(*node)) {
            return self.remove_case(case);
        }
        let block = parent(throw);
        if !is_sequence(block) {
            return self.vacate(throw);
        }
        let before: Vec<_> = statements(block).into_iter().take_while(|node| *node != throw).collect();
        let first = before.len() - self.builders(&before, throw);
        match before.get(first) {
            Some(&builder) => self.remove_run(builder, throw),
            None => self.remove(throw),
        }
    }

    /// How many of the last statements `before` a throw only build what it throws: they declare variables that
    /// lead to it, or call methods on those.
    fn builders(&self, before: &[Node<'_>], throw: Node<'_>) -> usize {
        let is_builder_run = |run: &[Node<'_>]| {
            let declared: Vec<_> = run.iter().flat_map(|node| self.declared_names(*node)).collect();
            let is_read_after = |name: &str, index: usize| {
                run[index + 1..]
                    .iter()
                    .chain([&throw])
                    .any(|node| self.names_in(*node).any(|used| used == name))
            };
            run.iter().enumerate().all(|(index, node)| match node.kind() {
                "local_variable_declaration" => {
                    self.declared_names(*node).iter().all(|name| is_read_after(name, index))
                }
                "expression_statement" => {
                    self.names_in(*node).next().is_some_and(|name| declared.contains(&name))
                }
                _ => false,
            })
        };
        (0..before.len())
            .find(|start| is_builder_run(&before[*start..]))
            .map_or(0, |start| before.len() - start)
    }

    /// Removes a statement, and with it all that would be left empty.
    pub(super) fn remove(&self, statement: Node<'_>) -> Step {
        if is_sequence(parent(statement)) {
            self.remove_run(statement, statement)
        } else {
            self.vacate(statement)
        }
    }

    /// Removes neighbouring statements of a block or a `case`.
    fn remove_run(&self, first: Node<'_>, last: Node<'_>) -> Step {
        let sequence = parent(first);
        let mut rest = statements(sequence);
        rest.retain(|node| node.end_byte() <= first.start_byte() || node.start_byte() >= last.end_byte());
        let case =
            Some(sequence).into_iter().chain(sequence.parent()).find(|node| super::switch::is_case(*node));
        let only_breaks = matches!(rest.as_slice(), [only] if super::switch::is_plain_break(*only));
        match case {
            Some(case) if only_breaks && (case == sequence || statements(case).len() == 1) => {
                self.remove_case(case)
            }
            _ if rest.is_empty() && case != Some(sequence) && !tree::is_method(parent(sequence)) => {
                self.vacate(sequence)
            }
            _ => Ok(vec![self.delete(first, last)]),
        }
    }

    /// Deals with the owner of `body`, a block or an unbraced statement of which nothing is left.
    fn vacate(&self, body: Node<'_>) -> Step {
        let owner = parent(body);
        match owner.kind() {
            "if_statement" => self.remove_branch(owner, body),
            "lambda_expression" => Err(StripError::EmptyExpression),
            "catch_clause" | "finally_clause" => self.remove_clause(owner),
            "switch_rule" => self.remove_case(owner),
            "try_statement" | "try_with_resources_statement" => {
                match child_of_kind(owner, "finally_clause").and_then(|node| child_of_kind(node, "block")) {
                    Some(cleanup) => self.replace(owner, cleanup),
                    None => self.remove(owner),
                }
            }
            _ if is_sequence(owner) => self.remove(body),
            _ => self.remove(owner),
        }
    }

    fn remove_branch(&self, statement: Node<'_>, branch: Node<'_>) -> Step {
        let then = statement.child_by_field_name("consequence").ok_or(StripError::Syntax)?;
        if branch != then && !statements(then).is_empty() {
            let mut edits = vec![self.delete_tail(then, branch)];
            if would_capture_else(statement) {
                edits.extend([
                    Edit::insert(statement.start_byte(), "{ "),
                    Edit::insert(then.end_byte(), " }"),
                ]);
            }
            return Ok(edits);
        }
        let kept = statement.child_by_field_name("alternative").filter(|node| *node != branch);
        self.check_pattern_variables(statement, kept)?;
        match kept {
            Some(otherwise) => self.replace(statement, otherwise),
            None => self.remove(statement),
        }
    }

    /// After `if (!(o instanceof Foo foo)) throw ...`, the code below depends on the guard.
    fn check_pattern_variables(&self, statement: Node<'_>, kept: Option<Node<'_>>) -> Result<(), StripError> {
        let condition = statement.child_by_field_name("condition").ok_or(StripError::Syntax)?;
        let bound = tree::descendants(condition).filter_map(|node| match node.kind() {
            "instanceof_expression" => node.child_by_field_name("name"),
            "record_pattern_component" => children(node).pop(),
            _ => None,
        });
        let later: Vec<_> = kept.into_iter().chain(following(statement)).collect();
        match self.first_used(bound.map(|node| self.text_of(node)), &later) {
            Some(name) => Err(StripError::PatternVariable(name)),
            None => Ok(()),
        }
    }

    /// Removes a `catch` or a `finally`, and the `try` too if that was all it had.
    fn remove_clause(&self, clause: Node<'_>) -> Step {
        let statement = parent(clause);
        let parts = children(statement);
        match parts.as_slice() {
            [body, _] => self.replace(statement, *body),
            _ => {
                let before = parts.iter().take_while(|node| **node != clause).last();
                Ok(vec![self.delete_tail(*before.ok_or(StripError::Syntax)?, clause)])
            }
        }
    }

    /// Puts `part`, a block or statement inside `statement`, in its place.
    fn replace(&self, statement: Node<'_>, part: Node<'_>) -> Step {
        let kept = statements(part);
        if kept.is_empty() {
            self.remove(statement)
        } else if is_sequence(parent(statement)) {
            self.hoist(statement, &kept, self.inside(part))
        } else {
            Ok(vec![self.replace_text(statement, part.byte_range())])
        }
    }

    /// Moves `kept`, whose text with its comments is `range`, out into the block that holds `statement`.
    pub(super) fn hoist(
        &self,
        statement: Node<'_>,
        kept: &[Node<'_>],
        range: std::ops::Range<usize>,
    ) -> Step {
        let later = following(statement);
        if let Some(name) = self.first_used(kept.iter().flat_map(|node| self.declared_names(*node)), &later) {
            return Err(StripError::ScopeClash(name));
        }
        let mut edits = vec![self.replace_text(statement, range)];
        // What followed a `try` that always returns was reached only through the removed `catch`.
        if let (Some(last), false) = (later.last(), completes_normally(kept)) {
            edits.push(self.delete_tail(statement, *last));
        }
        Ok(edits)
    }

    fn first_used<'a>(&self, mut names: impl Iterator<Item = &'a str>, nodes: &[Node<'_>]) -> Option<String> {
        let is_variable = |node: &Node<'_>| {
            let is_member = |holder: Node<'_>| match holder.kind() {
                "field_access" => holder.child_by_field_name("field") == Some(*node),
                "method_invocation" => holder.child_by_field_name("name") == Some(*node),
                _ => false,
            };
            matches!(node.kind(), "identifier" | "type_identifier") && !node.parent().is_some_and(is_member)
        };
        let used: Vec<_> =
            nodes.iter().flat_map(|node| tree::descendants(*node)).filter(is_variable).collect();
        names.find(|name| used.iter().any(|node| self.text_of(*node) == *name)).map(str::to_owned)
    }
}

pub(super) fn parent(node: Node<'_>) -> Node<'_> {
    node.parent().expect("code inside a method has a parent")
}

/// Whether `node` holds any number of statements, one after the other.
pub(super) fn is_sequence(node: Node<'_>) -> bool {
    matches!(node.kind(), "block" | "constructor_body" | "switch_block_statement_group")
}

/// The statements after `statement` in its block.
pub(super) fn following(statement: Node<'_>) -> Vec<Node<'_>> {
    let siblings = Some(parent(statement)).filter(|node| is_sequence(*node)).map(statements);
    siblings
        .unwrap_or_default()
        .into_iter()
        .filter(|node| node.start_byte() >= statement.end_byte())
        .collect()
}

/// False only where control plainly cannot run off the end of `sequence`.
pub(in crate::source) fn completes_normally(sequence: &[Node<'_>]) -> bool {
    let mut ends = vec![sequence.last().copied()];
    while let Some(end) = ends.pop() {
        let Some(end) = end else { return true };
        match end.kind() {
            "return_statement" | "throw_statement" | "break_statement" | "continue_statement"
            | "yield_statement" => {}
            "block" => ends.push(statements(end).pop()),
            "if_statement" => {
                ends.extend(["consequence", "alternative"].map(|part| end.child_by_field_name(part)))
            }
            _ => return true,
        }
    }
    false
}

/// Whether `statement`, once it has lost its `else`, would take that of an `if` around it.
fn would_capture_else(statement: Node<'_>) -> bool {
    let mut inner = statement;
    for outer in tree::ancestors(statement) {
        if outer.end_byte() != inner.end_byte() {
            return outer.kind() == "if_statement";
        }
        inner = outer;
    }
    false
}
