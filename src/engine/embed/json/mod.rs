//! Rules on JSON, whose shape is known only at run time.
//!
//! ```
//! use airloom::engine::json::Schema;
//! use serde_json::json;
//!
//! let schema = Schema::from_json_schema(&json!({
//!     "type": "object",
//!     "properties": { "roles": { "type": "array", "items": { "type": "string" } } },
//!     "required": ["roles"],
//! }))?;
//! let rule = airloom::Engine::default().json_rule(r#""dev" in roles"#, &schema)?;
//! assert_eq!(rule.run(&json!({ "roles": ["ops", "dev"] }))?, Some(true.into()));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod document;
mod import;
mod infer;
mod load;
mod schema;
mod shape;
mod view;

use std::fmt;
use std::sync::Arc;

use bumpalo::Bump;

use self::document::Document;
#[doc(hidden)]
pub use self::infer::{Inference, InferredRule};
use self::load::Plan;
pub use self::schema::Schema;
use self::view::Json;
use super::entry::{self, Place};
use super::{Draft, Linked, Summary, Wanted};
use crate::catalog::Type;
use crate::diag::{Diagnostics, Source, printable};
use crate::engine::Engine;
use crate::front::wist::ValueType;
use crate::runtime::{Meter, Trap, Value};

/// How deeply JSON text and schemas may nest.
const MOST_DEPTH: usize = 128;

/// A program whose inputs are the members of a JSON object. Clones share its code, which is freed with the last.
#[derive(Clone)]
pub struct JsonRule {
    linked: Linked,
    plan: Arc<Plan>,
    summary: Arc<Summary>,
}

crate::base::opaque_debug!(JsonRule);

/// JSON that is malformed, or does not hold what a rule reads.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DataError {
    /// What is wrong. It names the member, if there is one.
    pub message: String,
    /// For a text, the line and column. They count from 1, in characters.
    pub position: Option<(usize, usize)>,
}

impl fmt::Display for DataError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some((line, column)) = self.position {
            write!(f, "line {line}, column {column}: ")?;
        }
        f.write_str(&printable(&self.message))
    }
}

impl std::error::Error for DataError {}

/// Why a rule on JSON gave no result.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum JsonError {
    /// It did not run, since the data does not fit.
    #[error(transparent)]
    Data(#[from] DataError),
    /// It does not compile for the types that the data has.
    #[error(transparent)]
    Rejected(#[from] Diagnostics),
    /// It stopped while running.
    #[error(transparent)]
    Trap(#[from] Trap),
}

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
        let Draft { mut module, entry, source, summary, .. } = self.ready(draft);
        let place = |input: usize| Place::Field(cells[input].as_ref().expect("each used input has a cell"));
        entry::bind(&mut module, entry, &[Type::Ptr], place);
        entry::return_words(&mut module, entry);
        Ok(JsonRule {
            linked: self.link(module, entry, &source)?,
            plan: Arc::new(plan),
            summary: Arc::new(summary),
        })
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

    fn run_on<'a>(
        &self,
        object: impl Json<'a>,
        arena: &Bump,
        meter: Option<&mut Meter>,
    ) -> Result<Option<Value>, JsonError> {
        let mut slots = [self.plan.load(object, arena)? as u64, 0];
        let result = self.summary.result.as_ref();
        // SAFETY: the plan has laid out what the code reads, and the object, the arena and the plan outlive the call.
        Ok(unsafe { self.linked.call_for_value(&mut slots, result, meter) }?)
    }
}
