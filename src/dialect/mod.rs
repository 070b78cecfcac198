//! Dialects: the language, backends, optimizers and intrinsics that a program may use.

pub mod language;
