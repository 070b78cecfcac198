//! Operands, calls and operators, and the rules against expressions that could be misread.

use super::data::AMONG;
use super::*;
use crate::catalog::Type;
use crate::front::wist::ASSIGNMENT_AS_CONDITION;
use crate::front::wist::ast::cover;
use crate::front::wist::rows::Role;

impl Parser<'_> {
    pub(super) fn operand(&mut self) -> Step {
        let span = self.token.span;
        let (syntax, module, what) = match self.token.kind {
            Kind::Name if self.call_follows() => return self.call(false),
            Kind::Name | Kind::Quoted => {
                let name = self.variable();
                self.emit(Syntax::Name, name);
                return Ok(State::AfterOperand);
            }
            Kind::Mark(b'[') => return self.open_brackets(Brackets::List),
            Kind::Number(literal) if literal.suffix == Some(Type::Dec) => {
                (Syntax::Number(literal), LanguageModule::Decimals, "")
            }
            Kind::Number(literal) if literal.suffix.is_some() => {
                (Syntax::Number(literal), LanguageModule::NativeTypes, "")
            }
            Kind::Number(literal) => {
                self.check_date();
                (Syntax::Number(literal), self.lexer.language.numbers(), "")
            }
            Kind::String(index) => (Syntax::String(index), LanguageModule::Strings, "a string"),
            Kind::Keyword(keyword @ (Keyword::True | Keyword::False)) => {
                (Syntax::Bool(keyword == Keyword::True), keyword.module(), "")
            }
            Kind::Keyword(keyword @ Keyword::If) => {
                let keyword = self.advance_in(keyword.module());
                let choice = If { keyword, arms: 1, needs_else: false, in_else: false, doubtful: None };
                return self.push(Frame::Condition(choice)).map(|()| State::Operand);
            }
            Kind::Operator(operator) => {
                let operator = operator.as_prefix().ok_or_else(|| self.expected("a value"))?;
                self.advance_in(operator.module);
                return self.push(Frame::Operator(operator, span)).map(|()| State::Operand);
            }
            _ => return self.open_group("a value"),
        };
        self.lexer.require(module, what, span);
        self.advance();
        self.emit(syntax, span);
        Ok(State::AfterOperand)
    }

    pub(super) fn call_follows(&self) -> bool {
        self.next.is(b'(') && self.next.span.start == self.token.span.end
    }

    pub(super) fn call(&mut self, is_method: bool) -> Step {
        match is_method {
            true => self.lexer.require(LanguageModule::HostInterop, "a method call", self.token.span),
            false => self.lexer.require(LanguageModule::FunctionCalls, "a call", self.token.span),
        }
        let (name, _) = (self.advance(), self.advance());
        self.next_argument(name, is_method.into(), is_method)
    }

    fn next_argument(&mut self, name: Span, arguments: u32, is_method: bool) -> Step {
        if let (Kind::Name, Kind::Gives, 1, false) = (self.token.kind, self.next.kind, arguments, is_method) {
            return self.lambda(name);
        } else if !self.eat(b')') {
            return self.push(Frame::Call { name, arguments, is_method }).map(|()| State::Operand);
        }
        self.emit(Syntax::Call { arguments, is_method, end: self.previous.span.end }, name);
        Ok(State::AfterOperand)
    }

    pub(super) fn after_argument(&mut self, name: Span, arguments: u32, is_method: bool) -> Step {
        if !self.token.is(b')') && !self.eat(b',') {
            // Recovery must see that this parenthesis is open.
            self.push(Frame::Call { name, arguments, is_method })?;
            return Err(self.expected("`,` or `)`"));
        }
        self.next_argument(name, arguments, is_method)
    }

    pub(super) fn after_operand(&mut self) -> Step {
        match self.token.kind {
            Kind::Operator(operator) if operator.fixity == Fixity::Prefix => Ok(State::Finished),
            Kind::Operator(operator) if operator.fixity != Fixity::Assign => self.infix(operator),
            Kind::Operator(_) | Kind::Mark(b'=') => Err(Some(self.misplaced_assignment())),
            Kind::Mark(b'.') => self.member(),
            Kind::Mark(b'[') if self.previous.span.end == self.token.span.start => {
                self.open_brackets(Brackets::Index)
            }
            Kind::Name if self.among_follows() => self.infix(Operator::infix(AMONG)),
            _ => Ok(State::Finished),
        }
    }

    /// The frame that the current expression is a part of.
    fn owner(&mut self) -> &mut Frame {
        let index = self.owner_index();
        &mut self.frames[index]
    }

    pub(super) fn owner_index(&self) -> usize {
        let is_owner = |frame: &Frame| !matches!(frame, Frame::Operator(..) | Frame::Value(_));
        self.frames.iter().rposition(is_owner).expect("the program owns all")
    }

    #[cold]
    fn misplaced_assignment(&self) -> Diagnostic {
        let span = self.token.span;
        match self.frames.iter().rfind(|frame| !matches!(frame, Frame::Operator(..) | Frame::Group { .. })) {
            Some(Frame::Condition(_) | Frame::Loop(_, LoopPart::WhileCondition | LoopPart::ForCondition)) => {
                error(Code::Misleading, ASSIGNMENT_AS_CONDITION, span, "to compare, write `==`")
            }
            _ if matches!(self.nodes.last(), Some(Node { syntax: Syntax::Member | Syntax::Index, .. })) => {
                error(Code::ReadOnly, "records and lists are read-only", span, "to compare, write `==`")
            }
            _ => {
                let message = format!("`{}` must follow a name at the start of a statement", self.text(span));
                error(Code::Syntax, message, span, "an assignment gives no value; to compare, write `==`")
            }
        }
    }

    fn infix(&mut self, operator: &'static Operator) -> Step {
        let Token { span, starts_line, .. } = self.token;
        let could_start_statement = starts_line && operator.as_prefix().is_some();
        if could_start_statement && matches!(self.owner(), Frame::Condition(_)) {
            // Read wrongly as the branch, it would leave the real branch over, which is an error.
            return Ok(State::Finished);
        } else if could_start_statement && self.open_calls == 0 {
            let symbol = operator.symbol;
            let hint = format!(
                "to continue, end the line before with the `{symbol}`; to start anew, end it with `;`"
            );
            self.misleading(
                format!("a line that starts with `{symbol}` could continue the one before, or not"),
                span,
                hint,
            );
        } else if (starts_line || self.follows_grouped_branch())
            && let Frame::Branch(choice) = self.owner()
        {
            choice.doubtful.get_or_insert(span);
        }
        if operator.role == Role::Remainder {
            self.check_percent_sign()?;
        }
        while let Frame::Operator(left, left_span) = *self.top() {
            let is_level = left.precedence == operator.precedence;
            if left.precedence < operator.precedence || is_level && operator.fixity == Fixity::Right {
                break;
            } else if is_level && operator.fixity == Fixity::Single {
                let hint = format!("write `a {} b and b {} c`", left.symbol, operator.symbol);
                return Err(Some(error(Code::Misleading, "comparisons cannot be chained", span, hint)));
            }
            if left.role == Role::Fallback && operator.fixity != Fixity::Single && !operator.forms.is_empty()
            {
                self.doubt_fallback(operator, span);
            }
            self.pop();
            self.apply(left, left_span);
        }
        self.advance_in(operator.module);
        match operator.role {
            Role::And | Role::Or => self.emit(Syntax::Shortcut(operator), span),
            Role::Fallback => {
                self.emit(Syntax::Present, span);
                self.emit(Syntax::Else, span);
            }
            Role::Among => return self.among(operator, span),
            _ => {}
        }
        self.push(Frame::Operator(operator, span)).map(|()| State::Operand)
    }

    fn follows_grouped_branch(&self) -> bool {
        matches!(
            (self.frames.last(), self.nodes.last()),
            (Some(Frame::Branch(_)), Some(Node { syntax: Syntax::Group, .. }))
        )
    }

    /// Emits an operator after its operands. A sign joins its literal, so that the least integer can be written.
    pub(super) fn apply(&mut self, operator: &'static Operator, span: Span) {
        match self.nodes.last_mut() {
            Some(Node { syntax: Syntax::Number(literal), span: own })
                if operator.role == Role::Negate && !literal.is_negative =>
            {
                (literal.is_negative, *own) = (true, cover(span, *own));
            }
            _ if operator.role == Role::Fallback => self.emit(Syntax::EndFallback, span),
            _ if operator.role == Role::Among => self.search(span),
            _ => self.emit(Syntax::Operator(operator), span),
        }
    }
}
