//! Walks over a syntax tree. None recurses, since generated code can nest deeply.

use tree_sitter::Node;

/// `root` and its descendants in source order, going below only those that `enter` accepts.
pub(super) fn walk<'a>(root: Node<'a>, enter: impl Fn(Node<'a>) -> bool) -> impl Iterator<Item = Node<'a>> {
    let mut cursor = Some(root.walk());
    std::iter::from_fn(move || {
        let at = cursor.as_mut()?;
        let node = at.node();
        if !(enter(node) && at.goto_first_child()) {
            while !at.goto_next_sibling() {
                if !at.goto_parent() {
                    cursor = None;
                    break;
                }
            }
        }
        Some(node)
    })
}

pub(super) fn descendants(root: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    walk(root, |_| true)
}

/// The code that a method owns: its lambdas, but not the classes declared in it.
pub(super) fn own_code(root: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    walk(root, |node| !matches!(node.kind(), "class_body" | "interface_body" | "enum_body"))
}

/// From the parent outwards.
pub(super) fn ancestors(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    std::iter::successors(node.parent(), Node::parent)
}

/// The named children, without comments.
pub(super) fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).filter(|child| !is_comment(*child)).collect()
}

pub(super) fn children_of_kind<'a>(node: Node<'a>, kind: &str) -> Vec<Node<'a>> {
    node.children(&mut node.walk()).filter(|child| child.kind() == kind).collect()
}

pub(super) fn child_of_kind<'a>(node: Node<'a>, kind: &str) -> Option<Node<'a>> {
    node.children(&mut node.walk()).find(|child| child.kind() == kind)
}

/// The statements of a block or a `case`. Any other statement stands for itself.
pub(super) fn statements(node: Node<'_>) -> Vec<Node<'_>> {
    match node.kind() {
        "block" | "constructor_body" | "switch_block_statement_group" | "switch_rule" => {
            children(node).into_iter().filter(|child| child.kind() != "switch_label").collect()
        }
        ";" => Vec::new(),
        _ => vec![node],
    }
}

pub(super) fn is_comment(node: Node<'_>) -> bool {
    matches!(node.kind(), "line_comment" | "block_comment")
}

pub(super) fn is_method(node: Node<'_>) -> bool {
    matches!(
        node.kind(),
        "method_declaration" | "constructor_declaration" | "compact_constructor_declaration"
    )
}

/// From 1.
pub(super) fn line(node: Node<'_>) -> usize {
    node.start_position().row + 1
}
