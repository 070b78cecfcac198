//! Rules on JSON that has no schema. Each path that the rule reads gets its type from the first value that is found there.
//!
//! Until then the rule's own literals suggest one, which is as good as any while no value has it.

use bumpalo::Bump;
use rustc_hash::{FxHashMap, FxHashSet};

use super::document::{Document, Node};
use super::shape::anything;
use super::view::{Content, Json};
use super::{JsonError, JsonRule, MOST_DEPTH, Schema};
use crate::base::IdVec;
use crate::catalog::Type;
use crate::diag::{Code, Diagnostic, Diagnostics, Source, did_you_mean};
use crate::engine::Engine;
use crate::front::wist::ValueType;
use crate::front::wist::data::{Cell, ListType, Payload, RecordType, Storage};
use crate::front::wist::demands::{ClassId, Demands, Path, PathId};
use crate::runtime::Value;

/// So many objects that lack a name are searched for a similar one.
const MOST_SEARCHED: usize = 64;

/// What tells whether a value may be missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inference {
    /// The one object does: it has null there, or some element of a list lacks the member.
    OneObject,
    /// The rule does, by `??` or `has`, since later objects are yet unknown.
    Stream,
}

/// A rule that is compiled for the types that it has met so far.
pub struct InferredRule<'a> {
    engine: &'a Engine,
    source: Source,
    constants: Schema,
    inference: Inference,
    demands: Demands,
    seen: IdVec<PathId, Seen>,
    /// How many paths have no type yet.
    unseen: usize,
    /// With the members that it was compiled for.
    compiled: Option<(JsonRule, Vec<(String, Cell)>)>,
}

crate::base::opaque_debug!(InferredRule<'a>);

/// What the data has shown of a path.
#[derive(Clone, Default)]
struct Seen {
    form: Option<Form>,
    /// Whether its name was there, if only with null.
    is_named: bool,
    is_null_somewhere: bool,
    /// How many objects lacked its name, and a similar one that they had.
    absences: usize,
    hint: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Scalar(Type),
    List,
    Record,
}

impl<'a> InferredRule<'a> {
    /// `constants` has the inputs that do not come from the data.
    pub fn new(
        engine: &'a Engine,
        source: Source,
        constants: Schema,
        inference: Inference,
    ) -> Result<Self, Diagnostics> {
        let inputs = constants.inputs();
        let demands = Demands::of(&source, &engine.environment().inputs(&inputs), MOST_DEPTH)?;
        let seen = demands.paths.iter().map(|_| Seen::default()).collect();
        let unseen =
            FxHashSet::from_iter(demands.paths.iter().flat_map(Path::inner).chain([Demands::ROOT])).len();
        Ok(InferredRule { engine, source, constants, inference, demands, seen, unseen, compiled: None })
    }

    /// The rule as it was compiled last.
    pub fn compiled(&self) -> Option<&JsonRule> {
        self.compiled.as_ref().map(|(rule, _)| rule)
    }

    /// As [`JsonRule::run_text`].
    pub fn run_text(&mut self, text: &str) -> Result<Option<Value>, JsonError> {
        let arena = Bump::new();
        let (document, before) = (Document::parse(text, &arena)?, self.unseen);
        let object = document.root();
        if object.content() != Content::Object {
            return Err(super::load::no_object(object).into());
        }
        if self.unseen > 0 {
            learn(&self.demands, &mut self.seen, &mut self.unseen, Demands::ROOT, object);
        }
        self.check_null()?;
        if self.inference == Inference::OneObject {
            self.check_names()?;
        }
        if self.unseen != before || self.compiled.is_none() {
            self.compile()?;
        }
        self.compiled().expect("it has been compiled").run_on(object, &arena, None)
    }

    /// Compiles it for the types so far, unless those are the ones that were guessed.
    fn compile(&mut self) -> Result<(), Diagnostics> {
        let members = self.inputs();
        self.compiled.take_if(|(_, earlier)| *earlier != members);
        if self.compiled.is_none() {
            let mut schema = Schema::of_cells(members.clone());
            schema.members.extend(self.constants.members.iter().cloned());
            self.compiled = Some((self.engine.json_rule(self.source.clone(), &schema)?, members));
        }
        Ok(())
    }

    /// Ends a stream. Fails on a name that no object has had, or if there was none, on a mistake in the rule.
    pub fn finish(&mut self) -> Result<(), Diagnostics> {
        if self.compiled.is_none() {
            self.compile()?;
        }
        self.check_names()
    }

    /// To Wist `null` is a name like any other, but unless the data has such a member, the writer meant the value.
    fn check_null(&self) -> Result<(), Diagnostics> {
        let Some(&id) = self.demands.paths[Demands::ROOT].members.get("null") else { return Ok(()) };
        let path = &self.demands.paths[id];
        if self.seen[id].is_named || path.is_guarded {
            return Ok(());
        }
        let error = Diagnostic::new(Code::UnknownName, "Wist has no `null`")
            .at(path.span.expect("a member is mentioned"))
            .hint(crate::front::wist::NO_NULL.to_owned());
        Err(Diagnostics::from(error).in_source(&self.source))
    }

    fn check_names(&self) -> Result<(), Diagnostics> {
        let members = self.demands.paths.iter().flat_map(|path| &path.members);
        let unknown = members.filter(|&(_, &id)| !self.seen[id].is_named && self.seen[id].absences > 0);
        let mut errors = Vec::from_iter(unknown.map(|(name, &id)| {
            let error = Diagnostic::new(Code::UnknownName, format!("the input nowhere has `{name}` here"));
            let usual = || "with `--schema`, a member can be known and yet missing".to_owned();
            let hint = self.seen[id].hint.clone().unwrap_or_else(usual);
            error.at(self.demands.paths[id].span.expect("a member is mentioned")).hint(hint)
        }));
        errors.sort_by_key(|error| error.span.map(|span| span.start));
        errors.dedup_by_key(|error| error.span);
        if errors.is_empty() { Ok(()) } else { Err(Diagnostics::from(errors).in_source(&self.source)) }
    }

    fn inputs(&self) -> Vec<(String, Cell)> {
        let typed = self.demands.paths.entries().filter_map(|(id, path)| match self.seen[id].form {
            Some(Form::Scalar(ty)) => Some((path.class, ty)),
            _ => None,
        });
        self.members(Demands::ROOT, &typed.collect())
    }

    fn members(&self, record: PathId, typed: &FxHashMap<ClassId, Type>) -> Vec<(String, Cell)> {
        let members = self.demands.paths[record].members.iter();
        members.map(|(name, &id)| (name.clone(), self.cell(id, typed))).collect()
    }

    /// `typed` has the classes in which some path has had a scalar.
    fn cell(&self, id: PathId, typed: &FxHashMap<ClassId, Type>) -> Cell {
        let (path, seen) = (&self.demands.paths[id], &self.seen[id]);
        let guessed = || match typed.get(&path.class).copied().or(self.demands.suggested(path.class)) {
            _ if !path.members.is_empty() => Form::Record,
            _ if path.element.is_some() => Form::List,
            Some(ty @ (Type::Bool | Type::Str)) => Form::Scalar(ty),
            _ => Form::Scalar(Type::Dec),
        };
        let is_optional = match self.inference {
            Inference::OneObject => seen.is_null_somewhere || seen.absences > 0,
            Inference::Stream => path.is_guarded || !path.is_required,
        };
        let ty = match seen.form.unwrap_or_else(guessed) {
            _ if !path.is_read && path.members.is_empty() => return Cell::own(anything(), is_optional),
            Form::Scalar(ty) => ty.into(),
            Form::Record => ValueType::Record(RecordType::listed(None, self.members(id, typed))),
            Form::List => {
                let element =
                    path.element.map_or(Cell::own(anything(), true), |element| self.cell(element, typed));
                ValueType::List(ListType::own(element))
            }
        };
        Cell::own(Payload::new(Storage::Plain, ty), is_optional)
    }
}

/// Notes what `value` shows of the path `id`, and of those below it.
fn learn(demands: &Demands, seen: &mut IdVec<PathId, Seen>, unseen: &mut usize, id: PathId, value: Node) {
    let (path, own) = (&demands.paths[id], &mut seen[id]);
    own.is_named = true;
    let form = match value.content() {
        Content::Null => {
            own.is_null_somewhere = true;
            return;
        }
        Content::Bool(_) => Form::Scalar(Type::Bool),
        Content::Number(_) => Form::Scalar(Type::Dec),
        Content::Text(_) => Form::Scalar(Type::Str),
        Content::List => Form::List,
        Content::Object => Form::Record,
    };
    if own.form.is_none() {
        own.form = Some(form);
        *unseen -= 1;
    }
    if let (Form::List, Some(element)) = (form, path.element) {
        value.elements().for_each(|value| learn(demands, seen, unseen, element, value));
    }
    if form != Form::Record {
        return;
    }
    for (name, &member) in &path.members {
        match (value.member(name), &mut seen[member]) {
            (Some(value), _) => learn(demands, seen, unseen, member, value),
            (None, absent) => {
                absent.absences += 1;
                if absent.hint.is_none() && absent.absences <= MOST_SEARCHED {
                    let unread = value.names().filter(|&other| !path.members.contains_key(other));
                    absent.hint = did_you_mean(name, unread);
                }
            }
        }
    }
}
