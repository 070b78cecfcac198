//! The one pass over a function's operators: wasmparser decodes each, validates it, and hands it on.

use wasmparser::*;

use super::function::Lowering;
use crate::diag::Diagnostic;

/// Boxed, so that each operator's outcome fits a register.
pub(super) struct Refusal(Box<Diagnostic>);

pub(super) type Visited = std::result::Result<(), Refusal>;

impl<E: Into<Diagnostic>> From<E> for Refusal {
    #[cold]
    #[inline(never)]
    fn from(error: E) -> Refusal {
        Refusal(Box::new(error.into()))
    }
}

impl Lowering<'_> {
    pub fn read_operators(&mut self, reader: &mut BinaryReader) -> std::result::Result<(), Diagnostic> {
        while !reader.eof() {
            (self.offset, self.height) = (reader.original_position(), self.validator.operand_stack_height());
            reader.visit_operator(self)?.map_err(|Refusal(error)| *error)?;
        }
        Ok(reader.finish_expression(self)?)
    }
}

impl FrameStack for Lowering<'_> {
    #[inline]
    fn current_frame(&self) -> Option<FrameKind> {
        self.validator.get_control_frame(0).map(|frame| frame.kind)
    }
}

/// Calls the method of `Lowering` itself that has the visitor's name. Each operator of these proposals needs
/// one, from the table or by hand, or the build fails. The validator refuses the rest.
#[rustfmt::skip]
macro_rules! lower {
    (mvp $call:expr) => { $call };
    (sign_extension $call:expr) => { $call };
    (saturating_float_to_int $call:expr) => { $call };
    (bulk_memory $call:expr) => { $call };
    (reference_types $call:expr) => { $call };
    (simd $call:expr) => { $call };
    (tail_call $call:expr) => { $call };
    (exceptions $call:expr) => { $call };
    ($other:ident $call:expr) => { () };
}

/// Counts the operators that can move many values.
#[rustfmt::skip]
macro_rules! count {
    ($self:ident visit_block $ty:ident) => { $self.count_block($ty)? };
    ($self:ident visit_loop $ty:ident) => { $self.count_block($ty)? };
    ($self:ident visit_if $ty:ident) => { $self.count_block($ty)? };
    ($self:ident visit_br $depth:ident) => { $self.count_branch($depth)? };
    ($self:ident visit_br_if $depth:ident) => { $self.count_branch($depth)? };
    ($self:ident visit_br_table $table:ident) => { $self.count_table(&$table)? };
    ($self:ident visit_try_table $table:ident) => { $self.count_try(&$table)? };
    ($self:ident visit_throw $tag:ident) => { $self.count_tag($tag)? };
    ($self:ident visit_return) => { $self.count_return()? };
    ($self:ident visit_call $function:ident) => { $self.count_call($function)? };
    ($self:ident visit_call_indirect $ty:ident $table:ident) => { $self.count_type($ty)? };
    ($self:ident visit_return_call $function:ident) => { $self.count_call($function)? };
    ($self:ident visit_return_call_indirect $ty:ident $table:ident) => { $self.count_type($ty)? };
    ($($other:tt)*) => {};
}

/// The body of one method of the visitor: it counts, validates and lowers.
macro_rules! step {
    // The lowering depends on the operand's type, which validation pops.
    ($self:ident $validator:ident $proposal:ident visit_ref_is_null) => {
        let operand = $self.validator.get_operand_type(0).flatten();
        $self.validator.visitor($self.offset).visit_ref_is_null()?;
        $self.visit_ref_is_null(operand)
    };
    ($self:ident $validator:ident $proposal:ident $visit:ident $($name:ident)*) => {
        count!($self $visit $($name)*);
        $self.validator.$validator($self.offset).$visit($($name.clone()),*)?;
        let () = lower!($proposal Lowering::$visit($self $(, $name)*));
    };
}

macro_rules! methods {
    ($validator:ident $(@$proposal:ident $op:ident $({ $($name:ident: $ty:ty),* })? => $visit:ident ($($arity:tt)*))*) => {$(
        #[inline]
        fn $visit(&mut self $($(, $name: $ty)*)?) -> Visited {
            step!(self $validator $proposal $visit $($($name)*)?);
            Ok(())
        }
    )*};
}

macro_rules! scalar_methods {
    ($($operators:tt)*) => { methods!(visitor $($operators)*); };
}

macro_rules! vector_methods {
    ($($operators:tt)*) => { methods!(simd_visitor $($operators)*); };
}

impl<'a> VisitOperator<'a> for Lowering<'_> {
    type Output = Visited;

    fn simd_visitor(&mut self) -> Option<&mut dyn VisitSimdOperator<'a, Output = Visited>> {
        Some(self)
    }

    for_each_visit_operator!(scalar_methods);
}

impl VisitSimdOperator<'_> for Lowering<'_> {
    for_each_visit_simd_operator!(vector_methods);
}

macro_rules! list {
    ($(@$proposal:ident $op:ident $({ $($name:ident: $ty:ty),* })? => $visit:ident ($($arity:tt)*))*) => {
        /// The visitor's methods, each with its immediates.
        const OPERATORS: &[(&str, &[&str])] = &[$((stringify!($visit), &[$($(stringify!($name)),*)?])),*];
    };
}
for_each_operator!(list);

/// Whether the visitor has this method, with so many immediates. It checks the table's rows at build time.
pub(super) const fn is_operator(method: &str, immediates: usize) -> bool {
    let mut operators = OPERATORS;
    while let [(name, fields), rest @ ..] = operators {
        if name.eq_ignore_ascii_case(method) {
            return fields.len() == immediates;
        }
        operators = rest;
    }
    false
}
