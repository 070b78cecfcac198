//! Calls: which function each one means.

use smallvec::SmallVec;

use super::operations::Operation;
use super::*;
use crate::dialect::LanguageModule;
use crate::front::wist::CallStyle;
use crate::front::wist::lexer::miscased;
use crate::front::wist::rows::{BUILT_INS, BuiltIn, FunctionRole};

pub(super) type Arguments<'a> = SmallVec<[Value<'a>; 4]>;

/// A hint lists the functions if there are no more than this.
const MOST_LISTED: usize = 40;

/// What a call gives.
#[derive(Default)]
struct Outcome<'a> {
    kind: Kind<'a>,
    nature: Nature,
    is_effect: bool,
}

impl<'a> Checker<'a, '_> {
    pub(super) fn arguments(&mut self, count: usize) -> Arguments<'a> {
        let mut arguments: Arguments = self.stack.drain(self.stack.len() - count..).collect();
        for argument in &mut arguments {
            *argument = self.needs_value(*argument);
        }
        arguments
    }

    fn host(&self, receiver: Option<Kind<'a>>, name: &'a str) -> Option<u32> {
        let hosts = self.globals.hosts.get_or_init(|| {
            let all = self.globals.environment.functions.iter().zip(0..);
            all.map(|(host, index)| ((host.receiver().map(Kind::from), host.name.as_str()), index)).collect()
        });
        hosts.get(&(receiver, name)).copied()
    }

    /// The built-in function of this name, unless the program or the host has its own.
    pub(super) fn unshadowed(&self, name: &'a str) -> Option<&'static BuiltIn> {
        BuiltIn::named(name)
            .filter(|_| !self.globals.function_ids.contains_key(name) && self.host(None, name).is_none())
    }

    /// Checks a call with one argument if the function's role gives its meaning, and tells whether it does.
    fn call_on_data(&mut self, callee: &'static BuiltIn, name: Span, end: u32) -> bool {
        let (argument, span) = (self.stack[self.stack.len() - 1], Span { end, ..name });
        let mut module = callee.module;
        match (callee.role, self.nodes[argument.node].syntax) {
            (FunctionRole::Has, _) => self.has(span),
            (FunctionRole::Length, _) if argument.kind.is_list() => {
                module = LanguageModule::Lists;
                self.length(span);
            }
            #[cfg(feature = "dates")]
            (FunctionRole::Date, Syntax::String(index))
                if argument.span == self.nodes[argument.node].span =>
            {
                self.date_literal(index, span)
            }
            (role, _) if role.goes_over_list() => self.fold_elements(role, span),
            _ => return false,
        }
        self.require(module, None, name);
        true
    }

    #[cfg(feature = "dates")]
    fn date_literal(&mut self, string: u32, span: Span) {
        let (text, literal) = (&self.globals.strings[string as usize], self.pop());
        self.body.actions[literal.node].meaning = Meaning::Absorbed;
        match crate::catalog::date::parse(text) {
            Ok(days) => self.means(Meaning::Constant(Constant::new(Type::Date, days.cast_unsigned().into()))),
            Err(_) => {
                let hint = "write a day of the years 1 to 9999 as YYYY-MM-DD, such as 2026-12-24";
                self.report(Code::BadLiteral, format!("`{text}` is no date"), literal.span, hint);
            }
        }
        self.yields(Kind::Plain(Type::Date), span);
    }

    /// A name means the program's own function, or else the host's, or else a built-in one.
    pub(super) fn call(&mut self, span: Span, count: usize, is_method: bool, end: u32) {
        let name = self.text(span);
        let built_in = if is_method { None } else { self.unshadowed(name) };
        if built_in.is_some_and(|callee| count == 1 && self.call_on_data(callee, span, end)) {
            return;
        }
        let (mut arguments, reported) = (self.arguments(count), self.body.diagnostics.len());
        let receiver = is_method.then(|| arguments[0].kind);
        let Outcome { kind, nature, is_effect } = if let Some(callee) = built_in {
            self.require(callee.module, None, span);
            self.adapt_literals(&mut arguments);
            let (kind, nature) = self.call_built_in(callee, &arguments, span);
            Outcome { kind, nature, is_effect: false }
        } else if !is_method && let Some(&index) = self.globals.function_ids.get(name) {
            self.call_own(index, &arguments, span)
        } else if let Some(index) = self.host(receiver, name) {
            self.call_host(index, &arguments, span)
        } else {
            self.unknown_function(span, receiver);
            Outcome::default()
        };
        if self.body.diagnostics.len() == reported {
            let takes_fewer =
                built_in.is_some_and(|it| it.forms.iter().any(|form| form.params.len() < count));
            self.check_commas(&arguments, takes_fewer);
        }
        self.body.has_effects |= is_effect;
        let start = arguments.first().map_or(span.start, |first| first.span.start.min(span.start));
        let nature = nature.within(kind.plain());
        self.stack.push(Value { kind, nature, span: Span { start, end }, node: self.at, is_effect });
    }

    fn call_own(&mut self, index: u32, arguments: &[Value<'a>], span: Span) -> Outcome<'a> {
        let callee = &self.globals.functions[index as usize];
        self.pass(arguments, callee.params.iter().map(|param| param.kind), span, 0);
        self.means(Meaning::Function(index));
        self.check_hidden_input();
        if callee.nature.integer().is_some() {
            self.body.uses.read(self.at, Place::ResultOf(index));
        }
        Outcome { kind: callee.result, nature: callee.nature, is_effect: callee.has_effects }
    }

    fn call_host(&mut self, index: u32, arguments: &[Value<'a>], span: Span) -> Outcome<'a> {
        let callee = &self.globals.environment.functions[index as usize];
        if callee.style == CallStyle::Constructor {
            self.require(LanguageModule::HostInterop, None, span);
        }
        let receivers = usize::from(callee.receiver().is_some());
        self.pass(arguments, callee.params.iter().map(Kind::from), span, receivers);
        self.means(Meaning::Host(index));
        let kind = callee.result.as_ref().map_or(Kind::Nothing, Kind::from);
        Outcome { kind, nature: Nature::of(kind.air()), is_effect: !callee.pure }
    }

    /// Gives each argument its parameter's type. Messages do not count the first `receivers`.
    fn pass(
        &mut self,
        arguments: &[Value<'a>],
        params: impl ExactSizeIterator<Item = Kind<'a>>,
        span: Span,
        receivers: usize,
    ) {
        let name = self.text(span);
        if params.len() != arguments.len() {
            return self.wrong_count(&(params.len() - receivers).to_string(), &arguments[receivers..], span);
        }
        for (index, (&argument, param)) in arguments.iter().zip(params).enumerate() {
            self.coerce(argument, param, || format!("argument {} of `{name}`", index + 1 - receivers));
        }
    }

    fn call_built_in(
        &mut self,
        callee: &'static BuiltIn,
        arguments: &[Value<'a>],
        span: Span,
    ) -> (Kind<'a>, Nature) {
        if callee.forms.is_empty() {
            let name = callee.name;
            let hint = match callee.role.goes_over_list() {
                true => format!("write `{name}(list)` or `{name}(list, x => …)`"),
                false => format!("write `{name}(value)`"),
            };
            let message = format!("`{name}` cannot take {} arguments", arguments.len());
            self.report(Code::ArgumentCount, message, span, hint);
            return Default::default();
        }
        let counts = callee.forms.iter().map(|form| form.params.len());
        if !counts.clone().any(|count| count == arguments.len() || callee.repeats && count < arguments.len())
        {
            let counts: Vec<String> = counts.collect::<BTreeSet<_>>().iter().map(usize::to_string).collect();
            let wanted = counts.join(" or ") + if callee.repeats { " or more" } else { "" };
            self.wrong_count(&wanted, arguments, span);
            return Default::default();
        }
        self.apply(Operation { forms: callee.forms, integers: callee.integers, span }, arguments)
    }

    #[cold]
    fn wrong_count(&mut self, wanted: &str, arguments: &[Value<'a>], span: Span) {
        let noun = if wanted == "1" { "argument" } else { "arguments" };
        let message = format!("`{}` takes {wanted} {noun}, not {}", self.text(span), arguments.len());
        let hint = self
            .has_comma_in_number(arguments)
            .then(|| "write a decimal comma as a point, and separate thousands with `_`".to_owned());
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
            None if self.is_variable(name) => {
                let hint = "a `(` that touches a name makes a call; put a space or an operator between them";
                (format!("`{name}` is not a function"), Some(hint.to_owned()))
            }
            None => {
                let built_in = BUILT_INS.iter().filter(|it| environment.language.has(it.module));
                let known =
                    hosts.chain(function_ids.keys().copied()).chain(built_in.map(|function| function.name));
                let known: BTreeSet<&str> = known.collect();
                let list =
                    || format!("the functions are {}", Vec::from_iter(known.iter().copied()).join(", "));
                let listed = || (1..=MOST_LISTED).contains(&known.len()).then(list);
                let near = || did_you_mean(name, known.iter().copied());
                (format!("unknown function `{name}`"), miscased(name).or_else(near).or_else(listed))
            }
        };
        self.body.diagnostics.push(Diagnostic::new(Code::UnknownName, message).at(span).hint(hint));
    }
}
