//! Rules on columns whose names and types are known only at run time.
//!
//! ```
//! use airloom::engine::columns::{Column, Results};
//!
//! let (price, coupon) = ([80.0, 20.0], [Some(5.0), None]);
//! let columns = [Column::from(&price[..]), Column::from(&coupon[..])];
//! let inputs = [columns[0].input("price"), columns[1].input("coupon")];
//! let net = airloom::Engine::default().column_rule("price - coupon ?? 0", &inputs)?;
//! assert_eq!(net.run(&columns)?, Results::F64(vec![75.0, 20.0]));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[cfg(feature = "arrow")]
pub mod arrow;
mod column;
mod results;
#[allow(unsafe_code)]
mod rule;

pub use self::column::{Column, ColumnValue};
pub use self::results::Results;
pub use self::rule::{ColumnRule, Failure};
