//! The walk over the tree that finds the demands. It traces each value back to the paths that it may come from.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::{ClassId, Demands, Path, PathId};
use crate::catalog::Type;
use crate::diag::Span;
use crate::front::wist::HostInput;
use crate::front::wist::ast::{Ast, Node, Param, Syntax, slice};
use crate::front::wist::rows::{BuiltIn, Fixity, FunctionRole, type_named};
use crate::front::wist::scope::Scope;

/// An expression is followed to at most so many paths. A member of a further one is then unknown to the checker.
const MOST_ALIASES: usize = 64;

/// The demands of a text for other inputs than those `given`, and the pairs of paths that need one type.
pub(super) fn walk(
    text: &str,
    ast: &Ast,
    given: &[HostInput],
    most_depth: usize,
) -> (Demands, Vec<(PathId, PathId)>) {
    let names = ast.functions.iter().map(|function| slice(text, function.name));
    let mut walk = Walk {
        text,
        ast,
        functions: names.zip(0..).collect(),
        most_depth,
        demands: Demands::new(),
        variables: Scope::default(),
        stack: Vec::new(),
        held: Vec::new(),
        elements: Vec::new(),
        twins: Vec::new(),
        results: FxHashMap::default(),
        returned: None,
    };
    for index in walk.callees_first() {
        let function = &ast.functions[index];
        let result = walk.body(given, &function.params, &function.body);
        walk.results.insert(index, result);
    }
    walk.body(given, &[], &ast.main);
    (walk.demands, walk.twins)
}

/// The paths that an expression may stand for.
#[derive(Clone, Default)]
struct Traced {
    paths: SmallVec<[PathId; 2]>,
    class: ClassId,
    is_written_list: bool,
}

impl Traced {
    /// A value that comes from no path.
    fn computed(class: ClassId) -> Traced {
        Traced { class, ..Traced::default() }
    }
}

struct Walk<'a> {
    text: &'a str,
    ast: &'a Ast,
    functions: FxHashMap<&'a str, usize>,
    most_depth: usize,
    demands: Demands,
    variables: Scope<'a, Traced>,
    stack: Vec<Traced>,
    /// The left operand of each open `in`.
    held: Vec<Traced>,
    /// The element of each open pass over a list.
    elements: Vec<Traced>,
    /// Paths between which the text chooses, so that they need one type.
    twins: Vec<(PathId, PathId)>,
    /// What each function that has been walked gives.
    results: FxHashMap<usize, Traced>,
    /// What the `return`s of the body in hand give.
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

    /// Walks a body, and gives its result.
    fn body(&mut self, given: &'a [HostInput], params: &[Param], nodes: &[Node]) -> Traced {
        self.variables = Scope::default();
        for input in given {
            let value = self.plain(Some(input.ty.air()));
            self.variables.declare(&input.name, value);
        }
        for param in params {
            let value = self.plain(self.named_type(param.ty));
            self.variables.declare(slice(self.text, param.name), value);
        }
        for &node in nodes {
            self.node(node);
        }
        self.take_result()
    }

    /// Takes the value in hand as a result of the body, and unites it with the earlier ones.
    fn take_result(&mut self) -> Traced {
        let value = self.take(None);
        match self.returned.take() {
            Some(earlier) => self.united(earlier, value),
            None => value,
        }
    }

    fn named_type(&self, name: Option<Span>) -> Option<Type> {
        type_named(slice(self.text, name?))
    }

    fn plain(&mut self, ty: Option<Type>) -> Traced {
        Traced::computed(self.demands.class(ty))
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
            while let Some(id) = next
                && !self.demands.paths[id].is_guarded
            {
                self.demands.paths[id].is_required = true;
                next = self.demands.paths[id].parent;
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

    /// Notes that the value in hand may be missing.
    fn guard(&mut self) {
        let value = self.stack.last().expect("a node follows its operands");
        for &path in &value.paths {
            self.demands.paths[path].is_guarded = true;
        }
    }

    /// The member with this name of each path, or without one its element.
    fn within(&mut self, owner: &Traced, name: Option<&str>, span: Span) -> Traced {
        let class = if owner.is_written_list { owner.class } else { self.demands.class(None) };
        let mut inner = Traced::computed(class);
        for &parent in &owner.paths {
            let Path { ref members, element, depth, .. } = self.demands.paths[parent];
            let known = name.map_or(element, |name| members.get(name).copied());
            let path = match known {
                Some(path) => path,
                None if depth >= self.most_depth => continue,
                None => {
                    let (span, parent) = (Some(span), Some(parent));
                    self.demands.paths.add(Path { span, class, parent, depth: depth + 1, ..Path::default() })
                }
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

    /// A value that may be `a` or `b`. If `b` is a written list, `a` must be a list too.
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
        if let Some(variable) = self.variables.get(name) {
            return variable.clone();
        }
        let root = Traced { paths: smallvec![Demands::ROOT], ..self.plain(None) };
        self.within(&root, Some(name), span)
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
                self.returned = Some(self.take_result());
                self.gives(None);
            }
            Syntax::EndLoop => {
                self.take(None);
                self.gives(None);
            }
            // `not`, and the right operand of `and` and `or`, which have no forms.
            Syntax::Operator(operator) if operator.forms.iter().all(|form| form.params == [Type::Bool]) => {
                self.take(Some(Type::Bool));
                self.gives(Some(Type::Bool));
            }
            Syntax::Operator(operator) => {
                let class = self.take_alike(operator.arity());
                if operator.fixity == Fixity::Single {
                    self.gives(Some(Type::Bool))
                } else {
                    self.stack.push(Traced::computed(class))
                }
            }
            Syntax::Call { arguments, .. } => self.call(span, arguments as usize),
            Syntax::Let(_) => {
                let value = self.pop();
                self.variables.declare(slice(self.text, span), value);
                self.gives(None);
            }
            Syntax::Assign => {
                let (value, earlier) = (self.pop(), self.variable(span));
                let value = self.either(earlier, value, span);
                self.variables.update(slice(self.text, span), value);
                self.gives(None);
            }
            Syntax::Present => self.guard(),
            Syntax::Hold => {
                let value = self.take(None);
                self.held.push(value);
            }
            Syntax::Release => _ = self.held.pop(),
            Syntax::Each(function) => {
                let element = self.element(span);
                self.variables.open();
                if function.is_some() {
                    self.variables.declare(slice(self.text, span), element.clone());
                }
                self.elements.push(element);
            }
            Syntax::EndEach(_) => {
                self.variables.close();
                self.elements.pop();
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
            Syntax::List(count) => {
                Traced { is_written_list: true, ..Traced::computed(self.take_alike(count as usize)) }
            }
            Syntax::EndIf { .. } | Syntax::EndFallback => {
                let (second, first) = (self.pop(), self.pop());
                self.either(first, second, span)
            }
            Syntax::Held => self.held.last().expect("`Hold` comes first").clone(),
            Syntax::Element => self.elements.last().expect("`Each` comes first").clone(),
            _ => self.variable(span),
        }
    }

    fn end_pass(&mut self, role: FunctionRole) {
        self.take(Some(if role == FunctionRole::Sum { Type::Dec } else { Type::Bool }));
        let is_number = matches!(role, FunctionRole::Sum | FunctionRole::Count);
        self.gives(Some(if is_number { Type::Dec } else { Type::Bool }));
    }

    fn call(&mut self, name: Span, count: usize) {
        let function = self.functions.get(slice(self.text, name)).copied();
        let own = function.map(|index| &self.ast.functions[index]);
        let (params, result): (Vec<_>, _) = match (own, BuiltIn::named(slice(self.text, name))) {
            (Some(own), _) => {
                (own.params.iter().map(|it| self.named_type(it.ty)).collect(), self.named_type(own.result))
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
