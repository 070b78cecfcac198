//! Tokens to the syntax tree. Unfinished constructs wait on a stack of frames, so nothing recurses.

mod data;
mod expression;
mod notations;
mod statement;

use super::ast::{Ast, Function, Node, Param, Syntax, cover, slice};
use super::language::Language;
use super::lexer::{Kind, Lexer, Token, miscased};
use super::rows::{Fixity, Keyword, Operator};
use super::{MOST_ERRORS, error};
use crate::diag::{Code, Diagnostic, Span};
use crate::dialect::LanguageModule;

/// What may come next.
#[derive(Clone, Copy)]
enum State {
    /// A statement, or the end of its group.
    Statement,
    Operand,
    /// An operator, or anything that ends the expression.
    AfterOperand,
    /// Whatever the top frame wants after the part that has just ended.
    Finished,
    End,
}

/// A construct that waits for one of its parts.
#[derive(Clone, Copy)]
enum Frame {
    /// Statements after the `(` at `open`, or else those of the whole program.
    Group {
        open: Option<Span>,
        has_statement: bool,
    },
    Operator(&'static Operator, Span),
    Call(Call),
    /// Brackets, from `open` on, which have had `count` elements.
    Brackets {
        kind: Brackets,
        open: Span,
        count: u32,
    },
    /// What follows `=>` in a call of this name.
    Lambda(Span),
    /// A `let`, assignment or `return`, which is this node once its value has been read.
    Value(Node),
    Condition(If),
    Branch(If),
    Loop(Span, LoopPart),
    Function,
}

impl Frame {
    /// Whether a `)` or `]` ends it, and no line end does.
    fn is_enclosed(self) -> bool {
        matches!(self, Frame::Call(_) | Frame::Brackets { .. } | Frame::Lambda(_))
    }
}

#[derive(Clone, Copy)]
struct Call {
    name: Span,
    /// How many have ended, with a method's receiver.
    arguments: u32,
    is_method: bool,
}

#[derive(Clone, Copy)]
enum Brackets {
    Index,
    List,
    /// The list after the `in` at this span.
    Choices(Span),
}

#[derive(Clone, Copy)]
struct If {
    keyword: Span,
    /// The `if` and its `elif`s.
    arms: u32,
    needs_else: bool,
    in_else: bool,
    /// An operator in the current branch that would seem to apply to the whole `if`, were this the last branch.
    doubtful: Option<Span>,
}

#[derive(Clone, Copy, PartialEq)]
enum LoopPart {
    WhileCondition,
    ForStart,
    ForCondition,
    ForStep,
    Body,
}

/// `None` stands for an error that the lexer has reported.
type Step<T = State> = Result<T, Option<Diagnostic>>;

struct Parser<'a> {
    lexer: Lexer<'a>,
    previous: Token,
    token: Token,
    next: Token,
    frames: Vec<Frame>,
    /// How many of the frames are enclosed.
    open_calls: usize,
    /// For each open `in`, the node that gives its left operand again.
    sought: Vec<Node>,
    nesting: usize,
    nodes: Vec<Node>,
    /// While the last of these is being read, its `body` keeps the top-level nodes, and `nodes` are its own.
    functions: Vec<Function>,
}

/// The tree, unless the text is too broken to have one, and the errors.
pub fn parse(text: &str, language: Language, nesting: usize) -> (Option<Ast>, Vec<Diagnostic>) {
    let mut parser = Parser::new(text, language, nesting);
    let is_whole = parser.run();
    let Parser { lexer: Lexer { strings, errors, .. }, nodes, functions, .. } = parser;
    (is_whole.then_some(Ast { main: nodes, functions, strings }), errors)
}

/// Whether the text ends inside parentheses or a comment, or its first mistake is that it ends.
pub fn is_unfinished(text: &str, language: Language, nesting: usize) -> bool {
    let (mut lexer, mut depth) = (Lexer::new(text, language), 0isize);
    loop {
        match lexer.next().kind {
            Kind::Mark(b'(' | b'[') => depth += 1,
            Kind::Mark(b')' | b']') => depth -= 1,
            Kind::End => break,
            _ => lexer.errors.clear(),
        }
    }
    let (mut parser, mut state) = (Parser::new(text, language, nesting), State::Statement);
    while !matches!(state, State::End)
        && let Ok(next) = parser.step(state)
    {
        state = next;
    }
    let fails_at_end = !matches!(state, State::End) && matches!(parser.token.kind, Kind::End);
    depth > 0 || lexer.ends_in_comment || fails_at_end
}

impl<'a> Parser<'a> {
    #[inline]
    fn new(text: &'a str, language: Language<'a>, nesting: usize) -> Parser<'a> {
        let mut lexer = Lexer::new(text, language);
        let (token, next) = (lexer.next(), lexer.next());
        let previous = Token { kind: Kind::End, span: (0..0).into(), starts_line: true };
        let (mut frames, nodes) = (Vec::with_capacity(8), Vec::with_capacity(text.len().min(64)));
        frames.push(Frame::Group { open: None, has_statement: false });
        let (sought, functions) = Default::default();
        Parser { lexer, previous, token, next, frames, open_calls: 0, sought, nesting, nodes, functions }
    }

    #[inline]
    fn step(&mut self, state: State) -> Step {
        match state {
            State::Statement => self.statement(),
            State::Operand => self.operand(),
            State::AfterOperand => self.after_operand(),
            State::Finished => self.finish(),
            State::End => Ok(State::End),
        }
    }

    /// Reads all of the text, and goes on after a mistake to find more. Tells whether the tree is whole.
    fn run(&mut self) -> bool {
        let (mut state, mut failed_at) = (State::Statement, None);
        while self.lexer.errors.len() < MOST_ERRORS {
            if let State::End = state {
                return failed_at.is_none();
            }
            state = self.step(state).unwrap_or_else(|mistake| {
                let is_limit = mistake.as_ref().is_some_and(|mistake| mistake.code == Code::Limit);
                let is_repeated = failed_at.replace(self.token.span) == Some(self.token.span);
                self.lexer.errors.extend(mistake.filter(|_| !is_repeated));
                if is_limit { State::End } else { self.recover(is_repeated) }
            });
        }
        false
    }

    /// Abandons the current statement, and skips to the next one of its group. `must_move` skips at least one token.
    fn recover(&mut self, mut must_move: bool) -> State {
        // The calls that are open, and the parentheses that open while skipping.
        let (mut calls, mut depth) = (0usize, 0usize);
        while !matches!(self.top(), Frame::Group { .. }) {
            calls += usize::from(self.pop().is_enclosed());
        }
        while self.lexer.errors.len() < MOST_ERRORS {
            let ends = match self.token.kind {
                Kind::End => break,
                Kind::Mark(b';') => true,
                Kind::Mark(b')') => self.frames.len() > 1,
                Kind::Keyword(Keyword::Elif | Keyword::Else | Keyword::Then) | Kind::Invalid => false,
                Kind::Operator(operator) if operator.fixity != Fixity::Prefix => false,
                _ => self.token.starts_line,
            };
            // No argument starts like this, so the call lacks its `)`.
            let leaves_call = self.token.starts_line
                && matches!(self.token.kind, Kind::Keyword(Keyword::Let | Keyword::Fn));
            if !std::mem::take(&mut must_move) && depth == 0 && (ends && calls == 0 || leaves_call) {
                return State::Statement;
            }
            match self.token.kind {
                Kind::Mark(b'(' | b'[') => depth += 1,
                Kind::Mark(b')' | b']') if depth > 0 => depth -= 1,
                Kind::Mark(b')' | b']') => calls = calls.saturating_sub(1),
                _ => {}
            }
            self.advance();
        }
        State::End
    }

    /// Moves on, and gives the span of the token that was current.
    fn advance(&mut self) -> Span {
        (self.previous, self.token, self.next) = (self.token, self.next, self.lexer.next());
        self.previous.span
    }

    /// As `advance`, for a token that belongs to `module`.
    fn advance_in(&mut self, module: LanguageModule) -> Span {
        self.lexer.require(module, None, self.token.span);
        self.advance()
    }

    fn eat(&mut self, mark: u8) -> bool {
        let is_there = self.token.is(mark);
        if is_there {
            self.advance();
        }
        is_there
    }

    fn expect(&mut self, mark: u8, what: &str) -> Step<()> {
        if self.eat(mark) { Ok(()) } else { Err(self.expected(what)) }
    }

    fn name(&mut self, what: &str) -> Step<Span> {
        let hint = match self.token.kind {
            Kind::Name => return Ok(self.advance()),
            Kind::Keyword(_) | Kind::Operator(_)
                if self.text(self.token.span).starts_with(char::is_alphabetic) =>
            {
                format!("`{}` is a keyword; choose another name", self.text(self.token.span))
            }
            Kind::Quoted => "a name that is declared cannot be in backticks".to_owned(),
            _ => return Err(self.expected(what)),
        };
        Err(self.expected(what).map(|mistake| mistake.hint(hint)))
    }

    /// Whether the token in hand touches both of its neighbours.
    fn is_tight(&self) -> bool {
        self.previous.touches(&self.token) && self.token.touches(&self.next)
    }

    fn text(&self, span: Span) -> &str {
        slice(self.lexer.text, span)
    }

    fn emit(&mut self, syntax: Syntax, span: Span) {
        self.nodes.push(Node { syntax, span });
    }

    /// Reports text that parses, but must not be trusted to mean what it seems to.
    fn misleading(&mut self, message: impl Into<String>, span: Span, hint: impl Into<String>) {
        self.lexer.errors.push(error(Code::Misleading, message, span, hint));
    }

    fn top(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("the program's frame is never popped")
    }

    fn push(&mut self, frame: Frame) -> Step<()> {
        if self.frames.len() > self.nesting {
            let mistake = Diagnostic::limit("the nesting depth", self.frames.len(), "nesting", self.nesting);
            return Err(Some(mistake.at(self.previous.span)));
        }
        self.open_calls += usize::from(frame.is_enclosed());
        self.frames.push(frame);
        Ok(())
    }

    /// Opens a construct whose next part is an expression.
    fn operand_of(&mut self, frame: Frame) -> Step {
        self.push(frame)?;
        Ok(State::Operand)
    }

    fn pop(&mut self) -> Frame {
        let frame = *self.top();
        self.frames.pop();
        self.open_calls -= usize::from(frame.is_enclosed());
        frame
    }

    /// The error that the current token is not `what`.
    #[cold]
    fn expected(&self, what: &str) -> Option<Diagnostic> {
        let Parser { previous, token, .. } = self;
        let (found, span) = match token.kind {
            Kind::Invalid => return None,
            Kind::End => ("the end of the text".to_owned(), previous.span),
            Kind::Quoted => (self.text(token.span).to_owned(), token.span),
            _ => (format!("`{}`", self.text(token.span)), token.span),
        };
        let mut names = [previous, token].into_iter().filter(|it| matches!(it.kind, Kind::Name));
        let hint = names.find_map(|it| miscased(self.text(it.span)));
        let mistake = Diagnostic::new(Code::Syntax, format!("expected {what}, found {found}"));
        Some(mistake.at(span).hint(hint.or(self.common_slip().map(str::to_owned))))
    }

    /// A hint, if the tokens around an unexpected one are written as in another language or a spreadsheet.
    fn common_slip(&self) -> Option<&'static str> {
        let Parser { previous, token, next, .. } = self;
        let is_decimal =
            self.is_tight() && matches!((previous.kind, next.kind), (Kind::Number(_), Kind::Number(_)));
        let rest = &self.lexer.text[next.span.end as usize..];
        let in_condition = matches!(self.frames[..], [.., Frame::Condition(_), Frame::Group { .. }]);
        match (previous.kind, token.kind, next.kind) {
            (_, Kind::Mark(b','), _) if in_condition && (!is_decimal || rest.starts_with(',')) => {
                Some("`if` is no function: write `if c then a else b`")
            }
            (_, Kind::Mark(b'='), _) if previous.span.end == 0 => Some("a formula starts without `=`"),
            (_, Kind::Mark(b','), _) if is_decimal => Some(
                "this looks like a decimal comma: write `1.5` for one and a half, and `1_500` for thousands",
            ),
            (Kind::Number(_), Kind::Number(_), _) => Some("separate thousands with `_`, not with a space"),
            (Kind::Name, Kind::Name, _) if self.text(previous.span) == "new" => {
                Some("a host object is made by calling its type, without `new`")
            }
            (Kind::Name, Kind::Name, _) if self.text(previous.span) == "using" => Some(super::NO_DOT_NET),
            (Kind::Name, Kind::Mark(b'('), _) => Some("the `(` of a call must touch the function's name"),
            (_, Kind::Mark(b'['), _) => Some("the `[` of an index must touch its list"),
            (_, Kind::Operator(Operator { symbol: "not", .. }), Kind::Name)
                if self.text(next.span) == "in" =>
            {
                Some("write `not x in list`")
            }
            (_, Kind::Gives, _) => {
                Some("`=>` stands only as in `sum(items, i => i.price)`; the comparison is written `>=`")
            }
            (_, Kind::Operator(_), _)
                if previous.touches(token) && matches!(self.text(previous.span), "=" | "<") =>
            {
                Some("the comparisons are `==`, `!=`, `<`, `<=`, `>` and `>=`")
            }
            _ => None,
        }
    }
}
