//! Operators and calls: which form or function each one means.

use smallvec::SmallVec;

use super::body::{Checker, Value};
use super::*;
use crate::dialect::LanguageModule;
use crate::front::wist::CallStyle;
use crate::front::wist::ast::{Literal, cover};
use crate::front::wist::lexer::miscased;
use crate::front::wist::rows::{BUILT_INS, BuiltIn, Fixity, Operator, Role, rank};

type Arguments<'a> = SmallVec<[Value<'a>; 4]>;

const COMMA_HINT: &str = "write a point for a fraction, or a space after the comma for two arguments";
/// A hint lists the functions if there are no more than this.
const MOST_LISTED: usize = 40;

/// Whether more than the comma stands between two arguments.
fn is_spaced(pair: &[Value]) -> bool {
    pair[1].span.start > pair[0].span.end + 1
}

impl<'a> Checker<'a, '_> {
    fn arguments(&mut self, count: usize) -> Arguments<'a> {
        let mut arguments: Arguments = self.stack.drain(self.stack.len() - count..).collect();
        arguments.iter_mut().for_each(|argument| *argument = self.needs_value(*argument));
        arguments
    }

    pub(super) fn operator(&mut self, operator: &'static Operator, span: Span) {
        if operator.shortcut().is_some() {
            let (right, left) = (self.pop(), self.control.waiting.pop().expect("`Shortcut` comes first"));
            self.condition(right);
            return self.yields(Kind::BOOL, cover(left.span, right.span));
        }
        let operands = self.arguments(if operator.fixity == Fixity::Prefix { 1 } else { 2 });
        if operator.role == Role::Divide && self.is_typed {
            self.check_division(&operands, span);
        }
        let kind = self.apply(operator.forms, &operands, span);
        self.yields(kind, operands.iter().fold(span, |all, operand| cover(all, operand.span)));
    }

    /// The value of a literal that has neither point nor exponent.
    fn whole_literal(&self, value: &Value<'a>) -> Option<i64> {
        match self.nodes[value.node].syntax {
            Syntax::Number(literal @ Literal { is_whole: true, .. }) => {
                Some(literal.value(self.globals.text, Type::I64)?.bits() as i64)
            }
            _ => None,
        }
    }

    fn check_division(&mut self, operands: &[Value<'a>], span: Span) {
        let integer =
            |value| self.whole_literal(value).filter(|_| !value.kind.air().is_some_and(Type::is_float));
        if let (Some(a), Some(b)) = (integer(&operands[0]), integer(&operands[1]))
            && a.checked_rem(b).is_some_and(|remainder| remainder != 0)
        {
            let message = format!("`{a} / {b}` divides integers, and gives {}", a / b);
            self.report(
                Code::InexactDivision,
                message,
                span,
                format!("write `{a}.0 / {b}` to keep the fraction"),
            );
        }
    }

    /// The form for these arguments. If there are more than it has parameters, the rest go to its last.
    fn choose(&self, forms: &'static [Form], arguments: &[Value<'a>]) -> Option<&'static Form> {
        let takes = |form: &Form, accepts: &dyn Fn(usize, usize, Type) -> bool| {
            let params = form.params.iter().chain(form.params.last().into_iter().cycle());
            arguments.iter().zip(params).all(|(argument, &param)| {
                argument.kind == Kind::Plain(param)
                    || argument
                        .kind
                        .rank()
                        .zip(rank(param))
                        .is_some_and(|(from, to)| accepts(from, to, param))
            })
        };
        let arity = forms.iter().map(|form| form.params.len()).max().unwrap_or(0).min(arguments.len());
        let is_conversion = NUMBERS.iter().any(|number| std::ptr::eq(number.conversion.forms, forms));
        let mut forms = forms.iter().filter(|form| form.params.len() == arity);
        if self.is_typed {
            // Integers alone never choose single precision.
            let has_f32 = arguments.iter().any(|argument| argument.kind == Kind::Plain(Type::F32));
            return forms
                .find(|form| takes(form, &|from, to, param| from < to && (has_f32 || param != Type::F32)));
        }
        // All numbers are f64, but the host's large integers are compared or converted before they are rounded.
        let is_long = |value: &Value| value.kind == Kind::Plain(Type::I64);
        let are_long = arguments.iter().any(is_long)
            && arguments.iter().all(|value| is_long(value) || self.whole_literal(value).is_some());
        let is_exact = |form: &Form| takes(form, &|_, _, param| are_long && param == Type::I64);
        let exact = forms.clone().find(|form| (form.result == Type::Bool || is_conversion) && is_exact(form));
        exact.or_else(|| forms.rfind(|form| takes(form, &|_, _, _| true)))
    }

    /// Applies the operator or built-in function at `span`, and gives the result's type.
    fn apply(&mut self, forms: &'static [Form], arguments: &[Value<'a>], span: Span) -> Kind<'a> {
        if arguments.iter().any(|argument| argument.kind == Kind::Unknown) {
            let is_fixed = forms.iter().all(|form| form.result == forms[0].result);
            return if is_fixed { Kind::Plain(forms[0].result) } else { Kind::Unknown };
        }
        let Some(form) = self.choose(forms, arguments) else {
            let found: Vec<String> =
                arguments.iter().take(4).map(|argument| argument.kind.to_string()).collect();
            let listed = |form: &Form| form.params.iter().map(|ty| ty.name()).collect::<Vec<_>>().join(", ");
            let hint = format!("it takes ({})", forms.iter().map(listed).collect::<Vec<_>>().join("), ("));
            self.report(
                Code::TypeMismatch,
                format!("`{}` cannot take ({})", self.text(span), found.join(", ")),
                span,
                hint,
            );
            return Kind::Unknown;
        };
        for (index, &argument) in arguments.iter().enumerate() {
            self.coerce(argument, Kind::Plain(form.params[index.min(form.params.len() - 1)]), String::new);
        }
        self.means(Meaning::Form(form, (arguments.len() + 1 - form.params.len()) as u32));
        Kind::Plain(form.result)
    }

    fn host(&self, receiver: Option<Kind<'a>>, name: &'a str) -> Option<u32> {
        let hosts = self.globals.hosts.get_or_init(|| {
            let all = self.globals.environment.functions.iter().zip(0..);
            all.map(|(host, index)| ((host.receiver().map(Kind::from), host.name.as_str()), index)).collect()
        });
        hosts.get(&(receiver, name)).copied()
    }

    /// A name means the program's own function, or else the host's, or else a built-in one.
    pub(super) fn call(&mut self, span: Span, count: usize, is_method: bool, end: u32) {
        let (globals, name, arguments) = (self.globals, self.text(span), self.arguments(count));
        let reported = self.body.diagnostics.len();
        let (receiver, language) = (is_method.then(|| arguments[0].kind), globals.environment.language);
        let (kind, is_effect) = if let Some(&index) = globals.function_ids.get(name).filter(|_| !is_method) {
            let callee = &globals.functions[index as usize];
            self.pass(&arguments, callee.params.iter().map(|param| param.1), span, false);
            self.means(Meaning::Function(index));
            (callee.result, callee.has_effects)
        } else if let Some(index) = self.host(receiver, name) {
            let callee = &globals.environment.functions[index as usize];
            if callee.style == CallStyle::Constructor {
                language.require(
                    LanguageModule::HostInterop,
                    "",
                    globals.text,
                    span,
                    &mut self.body.diagnostics,
                );
            }
            self.pass(&arguments, callee.params.iter().map(Kind::from), span, is_method);
            self.means(Meaning::Host(index));
            (callee.result.as_ref().map_or(Kind::Nothing, Kind::from), !callee.pure)
        } else if let Some(callee) = BuiltIn::named(name).filter(|_| !is_method) {
            language.require(callee.module, "", globals.text, span, &mut self.body.diagnostics);
            (self.built_in(callee, &arguments, span), false)
        } else {
            self.unknown_function(span, receiver);
            (Kind::Unknown, false)
        };
        if self.body.diagnostics.len() == reported {
            self.check_commas(&arguments);
        }
        self.body.has_effects |= is_effect;
        let start = arguments.first().map_or(span.start, |first| first.span.start.min(span.start));
        self.stack.push(Value { kind, span: Span { start, end }, node: self.at, is_effect });
    }

    fn pass(
        &mut self,
        arguments: &[Value<'a>],
        params: impl ExactSizeIterator<Item = Kind<'a>>,
        span: Span,
        is_method: bool,
    ) {
        let (name, receivers) = (self.text(span), usize::from(is_method));
        if params.len() != arguments.len() {
            return self.wrong_count(&(params.len() - receivers).to_string(), &arguments[receivers..], span);
        }
        for (index, (&argument, param)) in arguments.iter().zip(params).enumerate() {
            self.coerce(argument, param, || format!("argument {} of `{name}`", index + 1 - receivers));
        }
    }

    fn built_in(&mut self, callee: &'static BuiltIn, arguments: &[Value<'a>], span: Span) -> Kind<'a> {
        let counts = callee.forms.iter().map(|form| form.params.len());
        if callee.repeats && arguments.len() > 2 {
            // Any number of arguments fits, so only the spacing tells `max(x, 1,5)` from three of them.
            if let Some(comma) = self.decimal_comma(arguments).filter(|_| arguments.windows(2).any(is_spaced))
            {
                self.report(Code::Misleading, "this looks like a decimal comma", comma, COMMA_HINT);
            }
        } else if !counts.clone().any(|count| count == arguments.len()) {
            let counts: Vec<String> = counts.collect::<BTreeSet<_>>().iter().map(usize::to_string).collect();
            self.wrong_count(
                &(counts.join(" or ") + if callee.repeats { " or more" } else { "" }),
                arguments,
                span,
            );
            return Kind::Unknown;
        }
        self.apply(callee.forms, arguments, span)
    }

    /// Warns of `round(price * 1,19)` and `clamp(x, 0,5)`, which are valid calls, but not of `clamp(x,0,5)`.
    fn check_commas(&mut self, arguments: &[Value<'a>]) {
        let is_bare = |value: &Value| matches!(self.nodes[value.node].syntax, Syntax::Number(_));
        let is_uneven = arguments.windows(2).any(is_spaced);
        let mut pairs = arguments.windows(2).filter(|pair| is_uneven || !pair.iter().all(is_bare));
        if let Some(comma) = pairs.find_map(|pair| self.decimal_comma(pair)) {
            let message = "this comma separates two arguments, but looks like a decimal comma";
            self.report(Code::DecimalComma, message, comma, COMMA_HINT);
        }
    }

    /// A comma between arguments that touches a whole number on either side.
    fn decimal_comma(&self, arguments: &[Value<'a>]) -> Option<Span> {
        let is_in_token = |c: char| c.is_alphanumeric() || matches!(c, '_' | '.');
        let is_whole = |token: Option<&str>| {
            token.is_some_and(|it| !it.is_empty() && it.bytes().all(|byte| byte.is_ascii_digit()))
        };
        let pair = arguments.windows(2).find(|pair| {
            pair[1].span.start == pair[0].span.end + 1
                && self.globals.text.as_bytes()[pair[0].span.end as usize] == b','
                && is_whole(self.text(pair[0].span).rsplit(|c| !is_in_token(c)).next())
                && is_whole(self.text(pair[1].span).split(|c| !is_in_token(c)).next())
        })?;
        Some(Span { start: pair[0].span.end - 1, end: pair[1].span.start + 1 })
    }

    #[cold]
    fn wrong_count(&mut self, wanted: &str, arguments: &[Value<'a>], span: Span) {
        let noun = if wanted == "1" { "argument" } else { "arguments" };
        let message = format!("`{}` takes {wanted} {noun}, not {}", self.text(span), arguments.len());
        let hint =
            self.decimal_comma(arguments).map(|_| "if this holds a decimal comma, write a point".to_owned());
        self.body.diagnostics.push(Diagnostic::new(Code::ArgumentCount, message).at(span).hint(hint));
    }

    #[cold]
    fn unknown_function(&mut self, span: Span, receiver: Option<Kind<'a>>) {
        let (name, Globals { environment, function_ids, .. }) = (self.text(span), self.globals);
        let hosts = environment.functions.iter().filter(|host| host.receiver().map(Kind::from) == receiver);
        let hosts = hosts.map(|host| host.name.as_str());
        let (message, hint) = match receiver {
            Some(Kind::Unknown) => return,
            Some(receiver) => {
                let as_function =
                    BuiltIn::named(name).map(|_| format!("`{name}` is a function: write `{name}(x, …)`"));
                (format!("{receiver} has no method `{name}`"), did_you_mean(name, hosts).or(as_function))
            }
            None if self.is_variable(name) => (
                format!("`{name}` is not a function"),
                Some(
                    "a `(` that touches a name makes a call; put a space or an operator between them"
                        .to_owned(),
                ),
            ),
            None => {
                let built_in = BUILT_INS.iter().filter(|it| environment.language.modules.contains(it.module));
                let known =
                    hosts.chain(function_ids.keys().copied()).chain(built_in.map(|function| function.name));
                let known: BTreeSet<&str> = known.collect();
                let listed = || {
                    let list =
                        || format!("the functions are {}", Vec::from_iter(known.iter().copied()).join(", "));
                    (1..=MOST_LISTED).contains(&known.len()).then(list)
                };
                let near = || did_you_mean(name, known.iter().copied());
                (format!("unknown function `{name}`"), miscased(name).or_else(near).or_else(listed))
            }
        };
        self.body.diagnostics.push(Diagnostic::new(Code::UnknownName, message).at(span).hint(hint));
    }
}
