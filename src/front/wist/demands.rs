//! What a text asks of its inputs before their types are known: the paths that it reads, which of those it lets be
//! missing, and what its literals suggest for the type of each. The checker has the last word on all of it.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::ast::{Ast, Node, Syntax, slice};
use super::rows::{BuiltIn, Fixity, FunctionRole, type_named};
use super::{Environment, parse, report};
use crate::base::{IdVec, ids};
use crate::catalog::Type;
use crate::diag::{Diagnostics, Source, Span};

/// An expression is followed to at most so many paths. A member of a further one is then unknown to the checker.
const MOST_ALIASES: usize = 64;

/// Paths that share what is within them may stand for at most so many places in all.
const MOST_PLACES: usize = 1 << 16;

ids! {
    pub(crate) struct PathId;
    /// Values that must have one type.
    pub(crate) struct ClassId;
}

/// A place in the data, such as `order.items[].price`.
#[derive(Clone, Default)]
pub(crate) struct Path {
    pub members: BTreeMap<String, PathId>,
    pub element: Option<PathId>,
    /// Its first mention.
    pub span: Option<Span>,
    /// Whether `??` or `has` is applied to it.
    pub is_guarded: bool,
    /// Whether it, or something within it, is used with no such guard.
    pub is_required: bool,
    /// Whether its value matters, and not only whether it is there.
    pub is_read: bool,
    pub class: ClassId,
    parent: Option<PathId>,
    depth: usize,
}

impl Path {
    /// Its members and its element.
    pub fn inner(&self) -> impl Iterator<Item = PathId> {
        self.members.values().copied().chain(self.element)
    }
}

#[derive(Clone)]
pub(crate) struct Demands {
    /// The first has the inputs as its members.
    pub paths: IdVec<PathId, Path>,
    /// For each class, the one that it has joined, and the type that the text suggests.
    classes: IdVec<ClassId, (ClassId, Option<Type>)>,
}

impl Demands {
    pub const ROOT: PathId = PathId(0);

    /// Those of a text for other inputs than the environment's, down to `most_depth`.
    pub fn of(source: &Source, environment: &Environment, most_depth: usize) -> Result<Demands, Diagnostics> {
        let (ast, errors) = parse(source, environment)?;
        if !errors.is_empty() {
            return Err(report(errors, source));
        }
        let text = source.text();
        let mut demands = Demands { paths: IdVec::default(), classes: IdVec::default() };
        let class = demands.class(None);
        demands.paths.add(Path { class, ..Path::default() });
        let functions =
            ast.functions.iter().enumerate().map(|(index, it)| (slice(text, it.name), index)).collect();
        let (variables, stack, held, elements, twins, results, returned) = Default::default();
        let mut walk = Walk {
            text,
            ast: &ast,
            functions,
            most_depth,
            demands,
            variables,
            stack,
            held,
            elements,
            twins,
            results,
            returned,
        };
        for function in walk.callees_first().into_iter().map(Some).chain([None]) {
            let own = function.map(|index| &ast.functions[index]);
            let (params, body) = own.map_or((&[][..], &ast.main), |it| (&it.params, &it.body));
            let given = environment.inputs.iter().map(|input| (&*input.name, Some(input.ty.air())));
            let params = params.iter().map(|&(name, ty)| (slice(text, name), walk.named_type(ty)));
            let known = Vec::from_iter(given.chain(params));
            walk.variables = known.into_iter().map(|(name, ty)| (name, walk.plain(ty))).collect();
            body.iter().for_each(|&node| walk.node(node));
            walk.give_back();
            walk.results.extend(function.zip(walk.returned.take()));
        }
        let shared = walk.demands.clone().sharing(&walk.twins);
        let mut demands = if shared.is_within_limits(most_depth) { shared } else { walk.demands };
        for id in demands.paths.ids() {
            demands.paths[id].class = demands.root(demands.paths[id].class);
        }
        Ok(demands)
    }

    /// The type that the text suggests for a path's class.
    pub fn suggested(&self, class: ClassId) -> Option<Type> {
        self.classes[class].1
    }

    /// The same, where each pair has one set of members and one element, and so gets one type.
    fn sharing(mut self, twins: &[(PathId, PathId)]) -> Demands {
        // For each path: the one that keeps its members and element, and the one that takes its place.
        let mut keepers: IdVec<PathId, PathId> = self.paths.ids().collect();
        let mut places = keepers.clone();
        let mut pending = twins.to_vec();
        while let Some((a, b)) = pending.pop() {
            let (a, b) = (leader(&mut keepers, a), leader(&mut keepers, b));
            if a == b {
                continue;
            }
            keepers[b] = a;
            let (members, element) = (std::mem::take(&mut self.paths[b].members), self.paths[b].element);
            let keeper = &mut self.paths[a];
            let mut pairs = Vec::from_iter(element.map(|it| (*keeper.element.get_or_insert(it), it)));
            pairs.extend(
                members.into_iter().map(|(name, it)| (*keeper.members.entry(name).or_insert(it), it)),
            );
            for &(kept, other) in &pairs {
                let (kept, other) = (leader(&mut places, kept), leader(&mut places, other));
                places[other] = kept;
                self.absorb(kept, other);
            }
            pending.extend(pairs);
        }
        for id in self.paths.ids() {
            let Path { mut members, element, .. } = self.paths[leader(&mut keepers, id)].clone();
            for member in members.values_mut() {
                *member = leader(&mut places, *member);
            }
            self.paths[id].members = members;
            self.paths[id].element = element.map(|element| leader(&mut places, element));
        }
        self
    }

    /// Asks of `kept` all that is asked of `other`.
    fn absorb(&mut self, kept: PathId, other: PathId) {
        let Path { is_guarded, is_required, is_read, class, .. } = self.paths[other];
        let kept = &mut self.paths[kept];
        kept.is_guarded |= is_guarded;
        kept.is_required |= is_required;
        kept.is_read |= is_read;
        let own = kept.class;
        self.join(own, class);
    }

    /// Sharing can make a path lead back to itself, as in `a.next ?? a`, or double the places at each level.
    fn is_within_limits(&self, most_depth: usize) -> bool {
        let (mut pending, mut places) = (vec![(Demands::ROOT, 0)], 0);
        while let Some((id, depth)) = pending.pop() {
            places += 1;
            if depth > most_depth || places + pending.len() > MOST_PLACES {
                return false;
            }
            pending.extend(self.paths[id].inner().map(|inner| (inner, depth + 1)));
        }
        true
    }

    fn class(&mut self, ty: Option<Type>) -> ClassId {
        self.classes.add((ClassId(self.classes.len() as u32), ty))
    }

    fn root(&mut self, mut class: ClassId) -> ClassId {
        while self.classes[class].0 != class {
            self.classes[class].0 = self.classes[self.classes[class].0].0;
            class = self.classes[class].0;
        }
        class
    }

    fn join(&mut self, a: ClassId, b: ClassId) {
        let (a, b) = (self.root(a), self.root(b));
        (self.classes[b].0, self.classes[a].1) = (a, self.classes[a].1.or(self.classes[b].1));
    }
}

/// The path at the end of the links from `id`.
fn leader(links: &mut IdVec<PathId, PathId>, mut id: PathId) -> PathId {
    while links[id] != id {
        links[id] = links[links[id]];
        id = links[id];
    }
    id
}

/// The paths that an expression may stand for.
#[derive(Clone)]
struct Traced {
    paths: SmallVec<[PathId; 2]>,
    class: ClassId,
    is_written_list: bool,
}

/// A name, and what it stood for before.
type Hidden<'a> = (&'a str, Option<Traced>);

struct Walk<'a> {
    text: &'a str,
    ast: &'a Ast,
    functions: FxHashMap<&'a str, usize>,
    most_depth: usize,
    demands: Demands,
    variables: FxHashMap<&'a str, Traced>,
    stack: Vec<Traced>,
    held: Vec<Traced>,
    /// For each open pass over a list: its element, and the variable that the element's name hides.
    elements: Vec<(Traced, Option<Hidden<'a>>)>,
    /// Paths between which the text chooses, so that they need one type.
    twins: Vec<(PathId, PathId)>,
    /// What each function that has been walked gives, and what the one in hand does so far.
    results: FxHashMap<usize, Traced>,
    returned: Option<Traced>,
}

impl<'a> Walk<'a> {
    /// The functions, each after those that it calls unless they lead back to it.
    fn callees_first(&self) -> Vec<usize> {
        let count = self.ast.functions.len();
        let (mut order, mut is_entered) = (Vec::new(), vec![false; count]);
        let mut pending = Vec::from_iter((0..count).rev().map(|index| (index, false)));
        while let Some((index, has_callees_done)) = pending.pop() {
            if has_callees_done {
                order.push(index);
            } else if !std::mem::replace(&mut is_entered[index], true) {
                pending.push((index, true));
                let body = self.ast.functions[index].body.iter();
                let calls = body.filter(|node| matches!(node.syntax, Syntax::Call { .. }));
                let callees = calls.filter_map(|node| self.functions.get(slice(self.text, node.span)));
                pending.extend(callees.map(|&callee| (callee, false)));
            }
        }
        order
    }

    /// Takes the value in hand as a result of the body.
    fn give_back(&mut self) {
        let value = self.take(None);
        self.returned = Some(match self.returned.take() {
            Some(earlier) => self.united(earlier, value),
            None => value,
        });
    }

    fn named_type(&self, name: Option<Span>) -> Option<Type> {
        type_named(slice(self.text, name?))
    }

    fn plain(&mut self, ty: Option<Type>) -> Traced {
        Traced { paths: SmallVec::new(), class: self.demands.class(ty), is_written_list: false }
    }

    fn gives(&mut self, ty: Option<Type>) {
        let value = self.plain(ty);
        self.stack.push(value);
    }

    fn pop(&mut self) -> Traced {
        self.stack.pop().expect("a node follows its operands")
    }

    /// Takes the value in hand, which must be there, and is likely a `ty`.
    fn take(&mut self, ty: Option<Type>) -> Traced {
        let (value, class) = (self.pop(), self.demands.class(ty));
        self.demands.join(value.class, class);
        for &path in &value.paths {
            self.demands.paths[path].is_read = true;
            let mut next = Some(path);
            while let Some(path) = next.map(|id| &mut self.demands.paths[id]).filter(|it| !it.is_guarded) {
                (path.is_required, next) = (true, path.parent);
            }
        }
        value
    }

    /// Takes some values of one type, and gives their class.
    fn take_alike(&mut self, count: usize) -> ClassId {
        let class = self.demands.class(None);
        for _ in 0..count {
            let value = self.take(None);
            self.demands.join(class, value.class);
        }
        class
    }

    fn gives_class(&mut self, class: ClassId) {
        self.stack.push(Traced { paths: SmallVec::new(), class, is_written_list: false });
    }

    fn guard(&mut self) {
        let value = self.stack.last().expect("a node follows its operands");
        for &path in &value.paths {
            self.demands.paths[path].is_guarded = true;
        }
    }

    /// The member with this name of each path, or without one its element.
    fn within(&mut self, owner: &Traced, name: Option<&str>, span: Span) -> Traced {
        let class = if owner.is_written_list { owner.class } else { self.demands.class(None) };
        let mut inner = Traced { paths: SmallVec::new(), class, is_written_list: false };
        for &parent in &owner.paths {
            let Path { ref members, element, depth, .. } = self.demands.paths[parent];
            let known = name.map_or(element, |name| members.get(name).copied());
            let Some(path) = known.or_else(|| {
                let path = Path {
                    span: Some(span),
                    class,
                    parent: Some(parent),
                    depth: depth + 1,
                    ..Path::default()
                };
                (depth < self.most_depth).then(|| self.demands.paths.add(path))
            }) else {
                continue;
            };
            match name {
                Some(name) => _ = self.demands.paths[parent].members.insert(name.to_owned(), path),
                None => self.demands.paths[parent].element = Some(path),
            }
            self.demands.join(class, self.demands.paths[path].class);
            inner.paths.push(path);
        }
        inner
    }

    fn element(&mut self, span: Span) -> Traced {
        let list = self.take(None);
        self.within(&list, None, span)
    }

    fn either(&mut self, a: Traced, b: Traced, span: Span) -> Traced {
        if b.is_written_list {
            self.within(&a, None, span);
        }
        self.united(a, b)
    }

    fn united(&mut self, mut a: Traced, b: Traced) -> Traced {
        self.demands.join(a.class, b.class);
        self.twins.extend(a.paths.first().copied().zip(b.paths.first().copied()));
        a.paths.extend(b.paths);
        a.paths.sort_unstable_by_key(|path| path.0);
        a.paths.dedup();
        a.paths.truncate(MOST_ALIASES);
        a
    }

    fn variable(&mut self, span: Span) -> Traced {
        let name = slice(self.text, span);
        self.variables.get(name).cloned().unwrap_or_else(|| {
            let root = Traced { paths: smallvec![Demands::ROOT], ..self.plain(None) };
            self.within(&root, Some(name), span)
        })
    }

    fn node(&mut self, Node { syntax, span }: Node) {
        match syntax {
            Syntax::Number(_) => self.gives(Some(Type::Dec)),
            Syntax::Bool(_) => self.gives(Some(Type::Bool)),
            Syntax::String(_) => self.gives(Some(Type::Str)),
            Syntax::Empty | Syntax::Break | Syntax::Continue | Syntax::Label | Syntax::Goto => {
                self.gives(None)
            }
            Syntax::Group | Syntax::Else | Syntax::Loop => {}
            Syntax::Shortcut(_) | Syntax::Then | Syntax::LoopStep => _ = self.take(Some(Type::Bool)),
            Syntax::Discard | Syntax::LoopBody => _ = self.take(None),
            Syntax::Return => {
                self.give_back();
                self.gives(None);
            }
            Syntax::EndLoop => {
                self.take(None);
                self.gives(None);
            }
            Syntax::Operator(operator) if operator.forms.iter().all(|form| form.params == [Type::Bool]) => {
                self.take(Some(Type::Bool));
                self.gives(Some(Type::Bool));
            }
            Syntax::Operator(operator) => {
                let class = self.take_alike(if operator.fixity == Fixity::Prefix { 1 } else { 2 });
                if operator.fixity == Fixity::Single {
                    self.gives(Some(Type::Bool))
                } else {
                    self.gives_class(class)
                }
            }
            Syntax::Call { arguments, .. } => self.call(span, arguments as usize),
            Syntax::Let(_) | Syntax::Assign => {
                let mut value = self.pop();
                if let Syntax::Assign = syntax {
                    let earlier = self.variable(span);
                    value = self.either(earlier, value, span);
                }
                self.variables.insert(slice(self.text, span), value);
                self.gives(None);
            }
            Syntax::Present => self.guard(),
            Syntax::Hold => {
                let value = self.take(None);
                self.held.push(value);
            }
            Syntax::Release => _ = self.held.pop(),
            Syntax::Each(function) => {
                let (element, name) = (self.element(span), function.map(|_| slice(self.text, span)));
                let hidden = name.map(|name| (name, self.variables.insert(name, element.clone())));
                self.elements.push((element, hidden));
            }
            Syntax::EndEach(_) => {
                match self.elements.pop().and_then(|pass| pass.1) {
                    Some((name, Some(hidden))) => _ = self.variables.insert(name, hidden),
                    Some((name, None)) => _ = self.variables.remove(name),
                    None => {}
                }
                self.end_pass(BuiltIn::named(slice(self.text, span)).map_or(FunctionRole::Any, |it| it.role));
            }
            _ => {
                let value = self.data(syntax, span);
                self.stack.push(value);
            }
        }
    }

    /// The value of a node that may stand for paths.
    fn data(&mut self, syntax: Syntax, span: Span) -> Traced {
        match syntax {
            Syntax::Member => {
                let owner = self.pop();
                self.within(&owner, Some(slice(self.text, span)), span)
            }
            Syntax::Index => {
                self.take(Some(Type::Dec));
                self.element(span)
            }
            Syntax::List(count) => Traced {
                paths: SmallVec::new(),
                class: self.take_alike(count as usize),
                is_written_list: true,
            },
            Syntax::EndIf { .. } | Syntax::EndFallback => {
                let (second, first) = (self.pop(), self.pop());
                self.either(first, second, span)
            }
            Syntax::Held => self.held.last().expect("`Hold` comes first").clone(),
            Syntax::Element => self.elements.last().expect("`Each` comes first").0.clone(),
            _ => self.variable(span),
        }
    }

    fn end_pass(&mut self, role: FunctionRole) {
        self.take(Some(if role == FunctionRole::Sum { Type::Dec } else { Type::Bool }));
        self.gives(Some(if matches!(role, FunctionRole::Sum | FunctionRole::Count) {
            Type::Dec
        } else {
            Type::Bool
        }));
    }

    fn call(&mut self, name: Span, count: usize) {
        let function = self.functions.get(slice(self.text, name)).copied();
        let own = function.map(|index| &self.ast.functions[index]);
        let (params, result): (Vec<_>, _) = match (own, BuiltIn::named(slice(self.text, name))) {
            (Some(own), _) => {
                (own.params.iter().map(|it| self.named_type(it.1)).collect(), self.named_type(own.result))
            }
            (_, Some(callee)) if callee.role == FunctionRole::Has && count == 1 => {
                self.guard();
                self.pop();
                return self.gives(Some(Type::Bool));
            }
            (_, Some(callee)) if callee.role.goes_over_list() && count == 1 => {
                let element = self.element(name);
                self.stack.push(element);
                return self.end_pass(callee.role);
            }
            (_, Some(BuiltIn { forms: [form, ..], .. })) => {
                (form.params.iter().copied().map(Some).collect(), Some(form.result))
            }
            _ => Default::default(),
        };
        for index in (0..count).rev() {
            self.take(params.get(index).copied().flatten());
        }
        match function.and_then(|index| self.results.get(&index)).filter(|_| result.is_none()) {
            Some(value) => self.stack.push(value.clone()),
            None => self.gives(result),
        }
    }
}
