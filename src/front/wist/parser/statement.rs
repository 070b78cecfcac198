//! Statements, groups, and the constructs that are made of several parts.

use super::*;

/// Whether the token starts a further branch of an `if`.
fn starts_arm(token: &Token) -> bool {
    matches!(token.kind, Kind::Keyword(Keyword::Elif | Keyword::Else))
}

impl Parser<'_> {
    pub(super) fn statement(&mut self) -> Step {
        while self.token.is(b';') {
            self.advance_in(LanguageModule::SemicolonAsNewLine);
        }
        match self.token.kind {
            Kind::Mark(b')') | Kind::End => return self.close_group(),
            Kind::Keyword(Keyword::Fn) => return self.function(),
            _ => {}
        }
        if let Frame::Group { has_statement, .. } = self.top()
            && std::mem::replace(has_statement, true)
        {
            self.emit(Syntax::Discard, self.previous.span);
        }
        match self.token.kind {
            Kind::Label => {
                let label = self.advance_in(LanguageModule::Labels);
                self.expect(b':', "`:` after the label")?;
                self.emit(Syntax::Label, label);
                Ok(State::Statement)
            }
            Kind::Keyword(keyword @ Keyword::Let) => {
                self.advance_in(keyword.module());
                let (span, ty) = (self.name("a name")?, self.annotation()?);
                self.expect(b'=', "`=` and a value")?;
                self.value_of(Syntax::Let(ty), span)
            }
            Kind::Keyword(keyword @ Keyword::While) => {
                let span = self.advance_in(keyword.module());
                self.emit(Syntax::Loop, span);
                self.operand_of(Frame::Loop(span, LoopPart::WhileCondition))
            }
            Kind::Keyword(keyword @ Keyword::For) => {
                let span = self.advance_in(keyword.module());
                self.loop_part(span, LoopPart::ForStart)
            }
            _ => self.simple_statement(),
        }
    }

    /// What a branch can be: an assignment, a jump or an expression.
    fn simple_statement(&mut self) -> Step {
        match (self.token.kind, self.next.kind) {
            (Kind::Name | Kind::Quoted, Kind::Mark(b'=')) => {
                let name = self.variable();
                self.advance_in(LanguageModule::Equality);
                self.value_of(Syntax::Assign, name)
            }
            (Kind::Name | Kind::Quoted, Kind::Operator(operator)) if operator.fixity == Fixity::Assign => {
                let (name, span) = (self.variable(), self.advance_in(operator.module));
                self.emit(Syntax::Name, name);
                self.value_of(Syntax::Assign, name)?;
                self.operand_of(Frame::Operator(operator, span))
            }
            (Kind::Keyword(keyword @ Keyword::Goto), target) => {
                self.advance_in(keyword.module());
                if !matches!(target, Kind::Label) {
                    return Err(self.expected("a label such as `@done`"));
                }
                let label = self.advance();
                self.emit(Syntax::Goto, label);
                Ok(State::Finished)
            }
            (Kind::Keyword(keyword @ (Keyword::Break | Keyword::Continue)), _) => {
                let span = self.advance_in(keyword.module());
                self.emit(if keyword == Keyword::Break { Syntax::Break } else { Syntax::Continue }, span);
                Ok(State::Finished)
            }
            (Kind::Keyword(keyword @ Keyword::Return), _) => {
                let span = self.advance_in(keyword.module());
                let state = self.value_of(Syntax::Return, span)?;
                if self.at_statement_end() || starts_arm(&self.token) {
                    self.emit(Syntax::Empty, span);
                    return Ok(State::Finished);
                }
                Ok(state)
            }
            _ => Ok(State::Operand),
        }
    }

    fn value_of(&mut self, syntax: Syntax, span: Span) -> Step {
        self.operand_of(Frame::Value(Node { syntax, span }))
    }

    fn at_statement_end(&self) -> bool {
        self.token.starts_line || matches!(self.token.kind, Kind::Mark(b';' | b')') | Kind::End)
    }

    /// The type in an optional `: T`.
    fn annotation(&mut self) -> Step<Option<Span>> {
        if self.eat(b':') { self.type_name().map(Some) } else { Ok(None) }
    }

    fn type_name(&mut self) -> Step<Span> {
        let mut span = self.name("a type")?;
        while self.eat(b'.') {
            span = cover(span, self.name("a type")?);
        }
        Ok(span)
    }

    fn function(&mut self) -> Step {
        let keyword = self.advance_in(Keyword::Fn.module());
        if self.frames.len() > 1 {
            let message = "a function must stand at the top level";
            let hint = "move it out of the parentheses; it can be called from anywhere";
            return Err(Some(error(Code::OutOfPlace, message, keyword, hint)));
        }
        let (name, mut params) = (self.name("the function's name")?, Vec::new());
        self.expect(b'(', "`(` and the parameters")?;
        while !self.eat(b')') {
            params.push(Param { name: self.name("a parameter")?, ty: self.annotation()? });
            if !self.token.is(b')') {
                self.expect(b',', "`,` or `)`")?;
            }
        }
        let mut result = None;
        if let Kind::Arrow = self.token.kind {
            self.advance();
            result = Some(self.type_name()?);
        }
        let top_level = std::mem::take(&mut self.nodes);
        self.functions.push(Function { name, span: keyword, params, result, body: top_level });
        self.push(Frame::Function)?;
        self.open_group("the function's body in parentheses")
    }

    pub(super) fn open_group(&mut self, what: &str) -> Step {
        if !self.token.is(b'(') {
            return Err(self.expected(what));
        }
        let open = Some(self.advance_in(LanguageModule::Scopes));
        self.push(Frame::Group { open, has_statement: false })?;
        Ok(State::Statement)
    }

    fn close_group(&mut self) -> Step {
        let Frame::Group { open, has_statement } = *self.top() else {
            unreachable!("statements stand in groups")
        };
        if !has_statement {
            self.emit(Syntax::Empty, self.previous.span);
        }
        let open = match (open, self.token.is(b')')) {
            (None, false) => return Ok(State::End),
            (Some(open), true) => open,
            (Some(open), false) => {
                return Err(Some(error(Code::Syntax, "this `(` is never closed", open, "add a `)`")));
            }
            (None, true) => {
                let hint = "remove it, or add a `(`";
                return Err(Some(error(Code::Syntax, "this `)` closes nothing", self.token.span, hint)));
            }
        };
        let close = self.advance();
        self.emit(Syntax::Group, cover(open, close));
        self.pop();
        Ok(match self.top() {
            Frame::Loop(_, LoopPart::WhileCondition) => State::AfterOperand,
            Frame::Loop(..) | Frame::Function => State::Finished,
            _ => State::AfterOperand,
        })
    }

    fn loop_part(&mut self, keyword: Span, part: LoopPart) -> Step {
        self.push(Frame::Loop(keyword, part))?;
        self.open_group(match part {
            LoopPart::Body => "the loop's body in parentheses",
            _ => "`(`, as in `for (start) (condition) (step) (body)`",
        })
    }

    /// Goes on with the top frame, one of whose parts has ended.
    pub(super) fn finish(&mut self) -> Step {
        if let Frame::Group { .. } = self.top() {
            return match self.at_statement_end() {
                true => Ok(State::Statement),
                false => Err(self.expected("an operator, or the end of the statement")),
            };
        }
        match self.pop() {
            Frame::Group { .. } => unreachable!("a group is left by its `)`"),
            Frame::Operator(operator, span) => self.apply(operator, span),
            Frame::Call(call) => return self.after_argument(Call { arguments: call.arguments + 1, ..call }),
            Frame::Brackets { kind, open, count } => return self.after_element(kind, open, count),
            Frame::Lambda(function) => return self.after_lambda(function),
            Frame::Value(node) => self.nodes.push(node),
            Frame::Condition(mut choice) => {
                self.emit(Syntax::Then, choice.keyword);
                if self.token.is_keyword(Keyword::Then) {
                    self.advance();
                    choice.needs_else = true;
                }
                return self.branch(choice);
            }
            Frame::Branch(choice) => return self.after_branch(choice),
            Frame::Loop(keyword, part) => return self.after_loop_part(keyword, part),
            Frame::Function => {
                let function = self.functions.last_mut().expect("it was added with its frame");
                std::mem::swap(&mut function.body, &mut self.nodes);
                function.span.end = self.previous.span.end;
            }
        }
        Ok(State::Finished)
    }

    fn after_loop_part(&mut self, keyword: Span, part: LoopPart) -> Step {
        let (markers, next): (&[Syntax], _) = match part {
            LoopPart::WhileCondition => {
                (&[Syntax::LoopStep, Syntax::Empty, Syntax::LoopBody], Some(LoopPart::Body))
            }
            LoopPart::ForStart => (&[Syntax::Discard, Syntax::Loop], Some(LoopPart::ForCondition)),
            LoopPart::ForCondition => (&[Syntax::LoopStep], Some(LoopPart::ForStep)),
            LoopPart::ForStep => (&[Syntax::LoopBody], Some(LoopPart::Body)),
            LoopPart::Body => (&[Syntax::EndLoop], None),
        };
        for &marker in markers {
            self.emit(marker, keyword);
        }
        next.map_or(Ok(State::Finished), |part| self.loop_part(keyword, part))
    }

    fn branch(&mut self, choice: If) -> Step {
        self.push(Frame::Branch(If { doubtful: None, ..choice }))?;
        let hint = match self.token.kind {
            Kind::Keyword(Keyword::Let | Keyword::While | Keyword::For) | Kind::Label => {
                "put the branch in parentheses"
            }
            Kind::Keyword(Keyword::Elif | Keyword::Else) => {
                "all of the text before it reads as the condition; write `then` before the branch"
            }
            _ => return self.simple_statement(),
        };
        Err(self.expected("a branch").map(|mistake| mistake.hint(hint.to_owned())))
    }

    fn after_branch(&mut self, choice: If) -> Step {
        let goes_on = |token: &Token| !choice.in_else && starts_arm(token);
        if self.token.is(b';') && goes_on(&self.next) {
            self.advance_in(LanguageModule::SemicolonAsNewLine);
        }
        if goes_on(&self.token) {
            let is_elif = self.token.is_keyword(Keyword::Elif);
            let span = self.advance();
            self.emit(Syntax::Else, span);
            // `else if` is read as `elif`, so that a long chain is not deep nesting.
            if !is_elif {
                if !self.token.is_keyword(Keyword::If) {
                    return self.branch(If { in_else: true, ..choice });
                }
                self.advance();
            }
            return self.operand_of(Frame::Condition(If { arms: choice.arms + 1, ..choice }));
        }
        if choice.needs_else && !choice.in_else {
            return Err(self.expected("`else`, which `if … then` needs"));
        }
        if let Some(span) = choice.doubtful {
            let message =
                format!("this `{}` could apply to the whole `if`, or to its last branch", self.text(span));
            self.misleading(message, span, "put parentheses around the `if`, or around all of the branch");
        }
        if !choice.in_else {
            self.emit(Syntax::Else, choice.keyword);
            self.emit(Syntax::Empty, choice.keyword);
        }
        let span = cover(choice.keyword, self.previous.span);
        for arm in 0..choice.arms {
            self.emit(Syntax::EndIf { has_else: choice.in_else || arm > 0 }, span);
        }
        Ok(State::Finished)
    }
}
