//! The syntax tree, stored flat in postfix order: a node follows its operands, and marker nodes stand between the
//! parts of a construct that branches. So every walk is a loop, and no depth of tree can exhaust the stack.

use super::rows::Operator;
use crate::catalog::Type;
use crate::diag::Span;

#[derive(Default)]
pub struct Ast {
    /// The top-level statements.
    pub main: Vec<Node>,
    pub functions: Vec<Function>,
    /// The string literals, unescaped.
    pub strings: Vec<String>,
}

pub struct Function {
    pub name: Span,
    /// From `fn` to the end of the body.
    pub span: Span,
    pub params: Vec<Param>,
    pub result: Option<Span>,
    pub body: Vec<Node>,
}

pub struct Param {
    pub name: Span,
    /// The name of its type.
    pub ty: Option<Span>,
}

/// A node, with the span of its own token: a name, an operator or a keyword.
#[derive(Clone, Copy)]
pub struct Node {
    pub syntax: Syntax,
    pub span: Span,
}

#[derive(Clone, Copy)]
pub struct Literal {
    /// The digits, with any point and exponent.
    pub digits: Span,
    pub is_whole: bool,
    pub is_negative: bool,
    pub suffix: Option<Type>,
}

#[derive(Clone, Copy)]
pub enum Syntax {
    Number(Literal),
    Bool(bool),
    /// An index into `Ast::strings`.
    String(u32),
    Name,
    /// No value: an empty group, or a part that the text leaves out.
    Empty,
    /// `a Operator` or `a b Operator`; `a Shortcut b Operator` if `a` can decide the result.
    Operator(&'static Operator),
    Shortcut(&'static Operator),
    /// `arguments… Call`. A method's receiver is its first argument. Its span is the name, and the `)` ends at `end`.
    Call {
        arguments: u32,
        is_method: bool,
        end: u32,
    },
    /// `statement Discard statement Discard statement Group`. Its span is that of the parentheses.
    Group,
    Discard,
    /// `value Let`, with the name of its type.
    Let(Option<Span>),
    /// `value Assign`. `x += e` is stored as `x = x + e`.
    Assign,
    /// `condition Then branch Else branch EndIf`. An `elif` is an `if` in the second branch.
    Then,
    Else,
    EndIf {
        has_else: bool,
    },
    /// `Loop condition LoopStep step LoopBody body EndLoop`. A `for` has its first part and a `Discard` before it.
    Loop,
    LoopStep,
    LoopBody,
    EndLoop,
    Break,
    Continue,
    /// `value Return`.
    Return,
    /// Its span, as that of `Goto`, is `@name`.
    Label,
    Goto,
    /// `record Member`. Its span is the member's name.
    Member,
    /// `list index Index`. Its span, as that of `List`, is that of the brackets.
    Index,
    /// `elements… List`, with their count.
    List(u32),
    /// `list Each value EndEach`, for `f(list, x => value)`. Its span is `x`, and its field is the span of `f`.
    /// `a in list` is stored as `a Hold list Each Held Element == EndEach Release`, with no `f`.
    Each(Option<Span>),
    /// The element that `in` is looking at.
    Element,
    /// With the offset at which the call ends.
    EndEach(u32),
    /// Keeps a value for each `Held` up to the `Release`. `a in [b, c]` is stored as `a == b or a == c` in this way.
    Hold,
    Held,
    Release,
    /// `a Present Else b EndFallback`, for `a ?? b`.
    Present,
    EndFallback,
}

/// From the start of one span to the end of another.
pub fn cover(a: Span, b: Span) -> Span {
    Span { start: a.start.min(b.start), end: a.end.max(b.end) }
}

pub fn slice(text: &str, span: Span) -> &str {
    &text[span.range()]
}
