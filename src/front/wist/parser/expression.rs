//! Operands, calls and operators, and the rules against expressions that could be misread.

use super::data::AMONG;
use super::*;
use crate::catalog::Type;
use crate::front::wist::rows::Role;
use crate::front::wist::{TO_COMPARE, assignment_as_condition};

impl Parser<'_> {
    pub(super) fn operand(&mut self) -> Step {
        let span = self.token.span;
        let (syntax, module, what) = match self.token.kind {
            Kind::Name if self.call_follows() => {
                self.lexer.require(LanguageModule::FunctionCalls, Some("a call"), span);
                return self.call(Call { name: span, arguments: 0, is_method: false });
            }
            Kind::Name | Kind::Quoted => {
                let name = self.variable();
                self.emit(Syntax::Name, name);
                return Ok(State::AfterOperand);
            }
            Kind::Mark(b'[') => return self.open_brackets(Brackets::List),
            Kind::Number(literal) if literal.suffix == Some(Type::Dec) => {
                (Syntax::Number(literal), LanguageModule::Decimals, None)
            }
            Kind::Number(literal) if literal.suffix.is_some() => {
                (Syntax::Number(literal), LanguageModule::NativeTypes, None)
            }
            Kind::Number(literal) => {
                self.check_date();
                (Syntax::Number(literal), self.lexer.language.numbers(), None)
            }
            Kind::String(index) => (Syntax::String(index), LanguageModule::Strings, Some("a string")),
            Kind::Keyword(keyword @ (Keyword::True | Keyword::False)) => {
                (Syntax::Bool(keyword == Keyword::True), keyword.module(), None)
            }
            Kind::Keyword(keyword @ Keyword::If) => {
                let keyword = self.advance_in(keyword.module());
                let choice = If { keyword, arms: 1, needs_else: false, in_else: false, doubtful: None };
                return self.operand_of(Frame::Condition(choice));
            }
            Kind::Operator(operator) => {
                let operator = operator.as_prefix().ok_or_else(|| self.expected("a value"))?;
                self.advance_in(operator.module);
                return self.operand_of(Frame::Operator(operator, span));
            }
            _ => return self.open_group("a value"),
        };
        self.lexer.require(module, what, span);
        self.advance();
        self.emit(syntax, span);
        Ok(State::AfterOperand)
    }

    pub(super) fn call_follows(&self) -> bool {
        self.next.is(b'(') && self.token.touches(&self.next)
    }

    /// Goes on at the name of a call.
    pub(super) fn call(&mut self, call: Call) -> Step {
        self.advance();
        self.advance();
        self.next_argument(call)
    }

    fn next_argument(&mut self, call: Call) -> Step {
        let Call { name, arguments, is_method } = call;
        let is_lambda = matches!((self.token.kind, self.next.kind), (Kind::Name, Kind::Gives));
        if is_lambda && arguments == 1 && !is_method {
            return self.lambda(name);
        } else if !self.eat(b')') {
            return self.operand_of(Frame::Call(call));
        }
        self.emit(Syntax::Call { arguments, is_method, end: self.previous.span.end }, name);
        Ok(State::AfterOperand)
    }

    pub(super) fn after_argument(&mut self, call: Call) -> Step {
        if !self.token.is(b')') && !self.eat(b',') {
            // Recovery must see that this parenthesis is open.
            self.push(Frame::Call(call))?;
            return Err(self.expected("`,` or `)`"));
        }
        self.next_argument(call)
    }

    pub(super) fn after_operand(&mut self) -> Step {
        match self.token.kind {
            Kind::Operator(operator) if operator.fixity == Fixity::Prefix => Ok(State::Finished),
            Kind::Operator(operator) if operator.fixity != Fixity::Assign => self.infix(operator),
            Kind::Operator(_) | Kind::Mark(b'=') => Err(Some(self.misplaced_assignment())),
            Kind::Mark(b'.') => self.member(),
            Kind::Mark(b'[') if self.previous.touches(&self.token) => self.open_brackets(Brackets::Index),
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
                assignment_as_condition(span)
            }
            _ if matches!(self.nodes.last(), Some(Node { syntax: Syntax::Member | Syntax::Index, .. })) => {
                error(Code::ReadOnly, "records and lists are read-only", span, TO_COMPARE)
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
            // It starts the branch. If it was meant to continue the condition, the real branch is left over, which
            // is an error, so the guess is never silently wrong.
            return Ok(State::Finished);
        } else if could_start_statement && self.open_calls == 0 {
            let symbol = operator.symbol;
            let hint = format!(
                "to continue, end the line before with the `{symbol}`; to start anew, end it with `;`"
            );
            let message = format!("a line that starts with `{symbol}` could continue the one before, or not");
            self.misleading(message, span, hint);
        } else if (starts_line || self.follows_grouped_branch())
            && let Frame::Branch(choice) = self.owner()
        {
            choice.doubtful.get_or_insert(span);
        }
        if operator.role == Role::Remainder {
            self.check_percent_sign()?;
        }
        self.apply_tighter(operator, span)?;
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
        self.operand_of(Frame::Operator(operator, span))
    }

    /// Applies the waiting operators that bind more tightly than the one at `span`.
    fn apply_tighter(&mut self, operator: &Operator, span: Span) -> Step<()> {
        while let Frame::Operator(left, left_span) = *self.top() {
            let is_level = left.precedence == operator.precedence;
            if left.precedence < operator.precedence || is_level && operator.fixity == Fixity::Right {
                break;
            } else if is_level && operator.fixity == Fixity::Single {
                let hint = format!("write `a {} b and b {} c`", left.symbol, operator.symbol);
                return Err(Some(error(Code::Misleading, "comparisons cannot be chained", span, hint)));
            }
            let is_arithmetic = operator.fixity != Fixity::Single && !operator.forms.is_empty();
            if left.role == Role::Fallback && is_arithmetic {
                self.doubt_fallback(operator, span);
            }
            self.pop();
            self.apply(left, left_span);
        }
        Ok(())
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
