//! Compiling a rule for a schema, and running it on an object.

use std::sync::Arc;

use bumpalo::Bump;

use super::document::Document;
use super::load::{self, Plan};
use super::view::Json;
use super::{JsonError, Schema};
use crate::catalog::Type;
use crate::diag::{Diagnostics, Source};
use crate::engine::embed::draft::Wanted;
use crate::engine::embed::entry::Place;
use crate::engine::embed::linked::Linked;
use crate::engine::{Engine, Summary};
use crate::front::wist::ValueType;
use crate::runtime::{Meter, Value};

/// A program whose inputs are the members of a JSON object. Clones share its code, which is freed with the last.
#[derive(Clone)]
pub struct JsonRule {
    linked: Linked,
    plan: Arc<Plan>,
    summary: Arc<Summary>,
}

crate::base::opaque_debug!(JsonRule);

impl Engine {
    /// Compiles Wist whose inputs are those of a schema.
    pub fn json_rule(&self, text: impl Into<Source>, schema: &Schema) -> Result<JsonRule, Diagnostics> {
        self.rule_on_json(text.into(), schema, Wanted::Anything)
    }

    /// The same, for a program that must yield this type.
    pub fn json_rule_as(
        &self,
        text: impl Into<Source>,
        schema: &Schema,
        result: impl Into<ValueType>,
    ) -> Result<JsonRule, Diagnostics> {
        self.rule_on_json(text.into(), schema, Wanted::Exactly(Some(result.into())))
    }

    fn rule_on_json(&self, source: Source, schema: &Schema, wanted: Wanted) -> Result<JsonRule, Diagnostics> {
        let mut draft = self.draft(source, &schema.inputs(), wanted)?;
        let (plan, cells) = load::plan(schema, &mut draft)?;
        self.resolve_calls(&mut draft);
        draft.bind(&[Type::Ptr], |input| {
            Place::Field(cells[input].as_ref().expect("each used input has a cell"))
        });
        draft.return_words();
        let summary = Arc::new(draft.summary.clone());
        Ok(JsonRule { linked: self.link(draft)?, plan: Arc::new(plan), summary })
    }
}

impl JsonRule {
    /// The type of its result, the inputs that it uses, and its warnings.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// The size of its generated code.
    pub fn code_bytes(&self) -> usize {
        self.linked.code_bytes()
    }

    /// Runs it on an object. Only the members that the rule mentions are looked at.
    ///
    /// A number that serde_json holds as a float counts as the digits that it prints as, which are those of the text if
    /// that had at most 15.
    pub fn run(&self, object: &serde_json::Value) -> Result<Option<Value>, JsonError> {
        self.run_on(object, &Bump::new(), None)
    }

    /// As [`JsonRule::run`], under a meter.
    pub fn run_with(
        &self,
        object: &serde_json::Value,
        meter: &mut Meter,
    ) -> Result<Option<Value>, JsonError> {
        self.run_on(object, &Bump::new(), Some(meter))
    }

    /// Runs it on the text of an object, whose numbers keep all their digits. A duplicate member, or a number that no
    /// decimal holds, is an error wherever it stands.
    pub fn run_text(&self, text: &str) -> Result<Option<Value>, JsonError> {
        let arena = Bump::new();
        self.run_on(Document::parse(text, &arena)?.root(), &arena, None)
    }

    pub(super) fn run_on<'a>(
        &self,
        object: impl Json<'a>,
        arena: &Bump,
        meter: Option<&mut Meter>,
    ) -> Result<Option<Value>, JsonError> {
        // The second slot is room for a result of two words.
        let mut slots = [self.plan.load(object, arena)? as u64, 0];
        let result = self.summary.result.as_ref();
        // SAFETY: the plan has laid out what the code reads, and the object, the arena and the plan outlive the call.
        Ok(unsafe { self.linked.call_for_value(&mut slots, result, meter) }?)
    }
}
