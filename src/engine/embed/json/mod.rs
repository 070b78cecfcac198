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
#[allow(unsafe_code)]
mod rule;
mod schema;
mod shape;
mod view;

use std::fmt;

#[doc(hidden)]
pub use self::infer::{Inference, InferredRule};
pub use self::rule::JsonRule;
pub use self::schema::Schema;
use crate::diag::{Diagnostics, printable};
use crate::runtime::Trap;

/// How deeply JSON text and schemas may nest.
const MOST_DEPTH: usize = 128;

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
