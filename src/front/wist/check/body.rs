//! One walk over a body's nodes, with a stack of the values that wait for their operator.

use super::control::Control;
use super::decimals::Readings;
use super::integers::Product;
use super::variables::{Learnt, Typing, Variable};
use super::*;
use crate::dialect::LanguageModule;

/// How often a body may be walked. The last walk takes its variables for floats, which no integer enters rounded.
const MOST_WALKS: u32 = 32;

/// An expression or statement that has been checked.
#[derive(Clone, Copy)]
pub(super) struct Value<'a> {
    pub kind: Kind<'a>,
    pub nature: Nature,
    pub span: Span,
    /// The node that produces it.
    pub node: usize,
    /// Whether it is the result of a call that is worth making for its effects.
    pub is_effect: bool,
}

impl Value<'_> {
    /// `None` while its type is not inferred.
    pub fn known_nature(&self) -> Option<Nature> {
        self.kind.air().map(|_| self.nature)
    }
}

pub(super) struct Checker<'a, 'g> {
    pub globals: &'g Globals<'a>,
    pub nodes: &'g [Node],
    /// `None` at the top level.
    pub function: Option<&'g Summary<'a>>,
    pub is_typed: bool,
    pub body: Body<'a>,
    /// The node in hand.
    pub at: usize,
    pub stack: Vec<Value<'a>>,
    pub control: Control<'a>,
    /// One per local.
    pub variables: Vec<Variable>,
    /// What the walk before has learnt about each local.
    pub earlier: Vec<Learnt>,
    pub is_last_walk: bool,
    /// Each local by its name, its type and the `=>` that it stands in, also if another `let` has taken over the name.
    pub by_type: FxHashMap<(&'a str, Kind<'a>, Option<u32>), u32>,
    /// The node and operands of the last operator that took two.
    pub last_operands: Option<(usize, [Value<'a>; 2])>,
    /// By node, the products and powers that could still be computed in floats.
    pub products: FxHashMap<usize, Product<'a>>,
    /// The nodes of integer literals that have lost digits.
    pub rounded_literals: BTreeSet<usize>,
    /// A top-level `let` that has taken the name of an input which functions go on using.
    pub hidden_from_functions: Option<Span>,
    /// How many of the body's diagnostics are warnings.
    pub warnings: usize,
    pub readings: Readings,
}

impl<'a, 'g> Checker<'a, 'g> {
    /// Checks a body, and walks it again for as long as a walk learns something.
    pub fn run(globals: &'g Globals<'a>, nodes: &'g [Node], function: Option<&'g Summary<'a>>) -> Body<'a> {
        let (mut earlier, mut walks, mut readings) = (Vec::new(), 0, Readings::new(nodes.len()));
        loop {
            walks += 1;
            let mut checker = Checker {
                globals,
                nodes,
                function,
                is_typed: globals.environment.language.is_typed(),
                body: Body { actions: vec![Action::default(); nodes.len()], ..Body::default() },
                at: 0,
                stack: Vec::with_capacity(8),
                control: Control::default(),
                variables: Vec::new(),
                earlier,
                is_last_walk: walks == MOST_WALKS,
                by_type: FxHashMap::default(),
                last_operands: None,
                products: FxHashMap::default(),
                rounded_literals: BTreeSet::new(),
                hidden_from_functions: None,
                warnings: 0,
                readings,
            };
            checker.walk();
            if checker.readings.revise() {
                (earlier, walks) = (Vec::new(), 0);
            } else if let Some(learnt) = checker.unsettled_variables() {
                earlier = learnt;
            } else {
                return checker.body;
            }
            readings = checker.readings;
        }
    }

    fn walk(&mut self) {
        for &Local { name, kind } in self.function.into_iter().flat_map(|function| &function.params) {
            self.add_local(name, kind, None, Typing::Declared);
        }
        for (at, &node) in self.nodes.iter().enumerate() {
            if self.is_full() {
                return;
            }
            self.at = at;
            self.node(node);
        }
        self.check_gotos();
        self.check_result();
        self.check_unread();
        self.check_rounded_literals();
        self.note_large_variables();
        self.body.integers = self.integer_variables();
    }

    /// Whether there are so many errors that checking stops.
    pub fn is_full(&self) -> bool {
        self.body.diagnostics.len() >= MOST_ERRORS + self.warnings
    }

    #[cold]
    pub fn report(&mut self, code: Code, message: impl Into<String>, span: Span, hint: impl Into<String>) {
        if !code.is_warning() || self.warnings < MOST_ERRORS {
            self.warnings += usize::from(code.is_warning());
            self.body.diagnostics.push(error(code, message, span, hint));
        }
    }

    /// Reports the text at `span` if the dialect leaves `module` out; see `Language::refuse`.
    pub fn require(&mut self, module: LanguageModule, what: Option<&str>, span: Span) {
        let language = self.globals.environment.language;
        if !language.has(module) {
            language.refuse(module, what, self.globals.text, span, &mut self.body.diagnostics);
        }
    }

    pub fn text(&self, span: Span) -> &'a str {
        slice(self.globals.text, span)
    }

    pub fn pop(&mut self) -> Value<'a> {
        self.stack.pop().expect("a node follows its operands")
    }

    /// Gives the node in hand its value.
    pub fn yields(&mut self, kind: Kind<'a>, span: Span) {
        self.yields_number(kind, Nature::of(kind.plain()), span);
    }

    pub fn yields_number(&mut self, kind: Kind<'a>, nature: Nature, span: Span) {
        let nature = nature.within(kind.plain());
        self.stack.push(Value { kind, nature, span, node: self.at, is_effect: false });
    }

    pub fn means(&mut self, meaning: Meaning) {
        self.body.actions[self.at].meaning = meaning;
    }

    /// Gives the node in hand this meaning, and returns its index in the body's list.
    pub fn does(&mut self, data: Data) -> usize {
        self.means(Meaning::Data(self.body.data.len() as u32));
        self.body.data.push(data);
        self.body.data.len() - 1
    }

    fn node(&mut self, Node { syntax, span }: Node) {
        match syntax {
            Syntax::Number(literal) => self.number(literal, span),
            Syntax::Bool(value) => {
                self.means(Meaning::Constant(value.into()));
                self.yields(Kind::BOOL, span);
            }
            Syntax::String(_) => self.yields(Kind::Plain(Type::Str), span),
            Syntax::Empty => self.yields(Kind::Nothing, span),
            Syntax::Name => self.read(span),
            Syntax::Operator(operator) => self.operator(operator, span),
            Syntax::Call { arguments, is_method, end } => self.call(span, arguments as usize, is_method, end),
            Syntax::Group => {
                let value = self.pop();
                self.stack.push(Value { span, ..value });
            }
            Syntax::Discard => {
                let value = self.pop();
                let hint = "only the last statement gives a value; keep this one with `let`, or remove it";
                self.discard(value, hint);
            }
            Syntax::Let(annotation) => self.declare(span, annotation),
            Syntax::Assign => self.assign(span),
            Syntax::Member => self.member(span),
            Syntax::Present => self.present(),
            Syntax::EndFallback => self.end_fallback(),
            Syntax::Index => self.index(span),
            Syntax::List(count) => self.written_list(count as usize, span),
            Syntax::Each(function) => self.each(function, span),
            Syntax::EndEach(end) => self.end_each(Span { end, ..span }),
            Syntax::Hold => self.hold(),
            Syntax::Held => self.held(),
            Syntax::Element => self.element(span),
            Syntax::Release => self.release(span),
            Syntax::Then => _ = self.open_branch(),
            Syntax::Shortcut(_) => {
                let left = self.open_branch();
                self.control.waiting.push(left);
            }
            Syntax::Else => {
                let branch = self.pop();
                self.control.waiting.push(branch);
            }
            Syntax::EndIf { has_else } => self.end_if(has_else, span),
            Syntax::Loop => self.open_loop(),
            Syntax::LoopStep => self.end_loop_condition(),
            Syntax::LoopBody => self.open_loop_body(),
            Syntax::EndLoop => self.end_loop(span),
            Syntax::Break | Syntax::Continue => self.leave_loop(syntax, span),
            Syntax::Return => self.leave_function(span),
            Syntax::Label => self.place_label(span),
            Syntax::Goto => self.goto(span),
        }
    }
}
