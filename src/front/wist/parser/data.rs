//! Members, brackets, `in`, `=>` and `??`.

use super::*;
use crate::front::wist::lexer::has_leading_zero;

pub(super) const AMONG: &str = "in";

impl Parser<'_> {
    /// Takes the name in hand, and gives its span without backticks.
    pub(super) fn variable(&mut self) -> Span {
        let Token { kind, span, .. } = self.token;
        self.advance_in(LanguageModule::Identifier);
        if !matches!(kind, Kind::Quoted) {
            return span;
        }
        self.lexer.require(LanguageModule::Records, Some("a name in backticks"), span);
        Span { start: span.start + 1, end: span.end - 1 }
    }

    /// What follows a `.`: a method's call, or a member, which may be named as a keyword is.
    pub(super) fn member(&mut self) -> Step {
        self.advance();
        let is_word = self.text(self.token.span).starts_with(char::is_alphabetic);
        match self.token.kind {
            Kind::Name if self.call_follows() => {
                self.lexer.require(LanguageModule::HostInterop, Some("a method call"), self.token.span);
                return self.call(Call { name: self.token.span, arguments: 1, is_method: true });
            }
            Kind::Name | Kind::Quoted => {}
            Kind::Keyword(_) | Kind::Operator(_) if is_word && !self.token.starts_line => {}
            _ => return Err(self.expected("the name of a member or a method")),
        }
        self.lexer.require(LanguageModule::Records, Some("a member"), self.token.span);
        let name = self.variable();
        self.emit(Syntax::Member, name);
        Ok(State::AfterOperand)
    }

    /// Whether the name in hand is the operator `in`. A variable of that name can follow an operand too: as a branch
    /// without `then`, or at the start of a line.
    pub(super) fn among_follows(&self) -> bool {
        if self.text(self.token.span) != AMONG {
            return false;
        }
        let is_apart = self.next.span.start > self.token.span.end && !self.next.starts_line;
        let list_follows = matches!(self.next.kind, Kind::Name | Kind::Quoted | Kind::Mark(b'(' | b'['));
        let may_be_branch =
            matches!(self.frames[self.owner_index()], Frame::Condition(_)) && !self.next.is(b'[');
        list_follows && is_apart || !self.token.starts_line && !may_be_branch
    }

    /// Goes on after `in`.
    pub(super) fn among(&mut self, operator: &'static Operator, span: Span) -> Step {
        // A literal is written again for each comparison, where it takes the type that it meets.
        let is_literal = |node: &mut Node| matches!(node.syntax, Syntax::Number(_));
        if let Some(literal) = self.nodes.pop_if(is_literal) {
            self.sought.push(literal);
        } else {
            self.emit(Syntax::Hold, span);
            self.sought.push(Node { syntax: Syntax::Held, span });
        }
        match self.token.is(b'[') {
            true => self.open_brackets(Brackets::Choices(span)),
            false => self.operand_of(Frame::Operator(operator, span)),
        }
    }

    /// Ends an `in` whose list is not written out.
    pub(super) fn search(&mut self, span: Span) {
        self.emit(Syntax::Each(None), span);
        self.nodes.extend(self.sought.last().copied());
        let end = Syntax::EndEach(self.previous.span.end);
        for syntax in [Syntax::Element, Syntax::Operator(Operator::infix("==")), end] {
            self.emit(syntax, span);
        }
        self.release(span);
    }

    fn release(&mut self, span: Span) {
        if let Some(Node { syntax: Syntax::Held, .. }) = self.sought.pop() {
            self.emit(Syntax::Release, cover(span, self.previous.span));
        }
    }

    pub(super) fn open_brackets(&mut self, kind: Brackets) -> Step {
        let open = self.advance_in(LanguageModule::Lists);
        self.next_element(kind, open, 0)
    }

    fn next_element(&mut self, kind: Brackets, open: Span, count: u32) -> Step {
        if matches!(kind, Brackets::Index) && count == 0 || !self.eat(b']') {
            if let Brackets::Choices(among) = kind {
                if count > 0 {
                    self.emit(Syntax::Shortcut(Operator::infix("or")), among);
                }
                self.nodes.extend(self.sought.last().copied());
            }
            return self.operand_of(Frame::Brackets { kind, open, count });
        }
        let span = cover(open, self.previous.span);
        match kind {
            Brackets::Index => self.emit(Syntax::Index, span),
            Brackets::List => self.emit(Syntax::List(count), span),
            Brackets::Choices(among) => {
                if count == 0 {
                    self.emit(Syntax::Bool(false), span);
                }
                self.release(among);
            }
        }
        Ok(State::AfterOperand)
    }

    pub(super) fn after_element(&mut self, kind: Brackets, open: Span, earlier: u32) -> Step {
        let is_index = matches!(kind, Brackets::Index);
        if !self.token.is(b']') {
            if is_index || !self.token.is(b',') {
                // Recovery must see that this bracket is open.
                self.push(Frame::Brackets { kind, open, count: earlier })?;
                return Err(self.expected(if is_index { "`]`" } else { "`,` or `]`" }));
            }
            self.check_comma_in_list();
            self.advance();
        }
        if let Brackets::Choices(among) = kind {
            self.emit(Syntax::Operator(Operator::infix("==")), among);
            if earlier > 0 {
                self.emit(Syntax::Operator(Operator::infix("or")), among);
            }
        }
        self.next_element(kind, open, earlier + 1)
    }

    /// Reports the comma in hand if it stands as in `1,000` or `1,05`, where no number of its own would start.
    fn check_comma_in_list(&mut self) {
        let Parser { previous, next, .. } = *self;
        if self.is_tight()
            && has_leading_zero(self.text(next.span))
            && matches!(previous.kind, Kind::Number(_))
        {
            let hint = "write one number with a point or `_`, and two with a space after the comma";
            let message = "this comma separates two elements, but looks like a part of one number";
            self.misleading(message, cover(previous.span, next.span), hint);
        }
    }

    /// Goes on at `x => …`, the second argument of `function`.
    pub(super) fn lambda(&mut self, function: Span) -> Step {
        let param = self.advance();
        self.advance_in(LanguageModule::Lists);
        self.emit(Syntax::Each(Some(function)), param);
        self.operand_of(Frame::Lambda(function))
    }

    pub(super) fn after_lambda(&mut self, function: Span) -> Step {
        if self.next.is(b')') {
            self.eat(b',');
        }
        if !self.eat(b')') {
            self.push(Frame::Lambda(function))?;
            return Err(self.expected("`)`"));
        }
        self.emit(Syntax::EndEach(self.previous.span.end), function);
        Ok(State::AfterOperand)
    }

    /// Reports arithmetic after a fallback, which other languages take for a part of it.
    pub(super) fn doubt_fallback(&mut self, Operator { symbol, .. }: &Operator, span: Span) {
        let message = format!("this `{symbol}` could apply to the fallback alone, or to all of the `??`");
        self.misleading(message, span, format!("write `(a ?? b) {symbol} c` or `a ?? (b {symbol} c)`"));
    }
}
