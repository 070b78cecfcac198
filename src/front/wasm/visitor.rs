//! The one pass over a function's operators: wasmparser decodes each, validates it, and hands it on.

use wasmparser::*;

use super::function::Lowering;

impl Lowering<'_> {
    pub fn read_operators(&mut self, reader: &mut BinaryReader) -> Result<()> {
        while !reader.eof() {
            (self.offset, self.height) = (reader.original_position(), self.validator.operand_stack_height());
            reader.visit_operator(self)??;
        }
        reader.finish_expression(self)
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
macro_rules! lower {
    (mvp $call:expr) => {
        $call
    };
    (sign_extension $call:expr) => {
        $call
    };
    (saturating_float_to_int $call:expr) => {
        $call
    };
    (bulk_memory $call:expr) => {
        $call
    };
    (reference_types $call:expr) => {
        $call
    };
    ($other:ident $call:expr) => {
        ()
    };
}

macro_rules! step {
    // The lowering depends on the operand's type, which validation pops.
    ($self:ident $proposal:ident visit_ref_is_null) => {
        let operand = $self.validator.get_operand_type(0).flatten();
        $self.validator.visitor($self.offset).visit_ref_is_null()?;
        $self.visit_ref_is_null(operand)
    };
    ($self:ident $proposal:ident $visit:ident $($name:ident)*) => {
        $self.validator.visitor($self.offset).$visit($($name.clone()),*)?;
        let () = lower!($proposal Lowering::$visit($self $(, $name)*));
    };
}

macro_rules! visitor {
    ($(@$proposal:ident $op:ident $({ $($name:ident: $ty:ty),* })? => $visit:ident ($($arity:tt)*))*) => {
        impl<'a> VisitOperator<'a> for Lowering<'_> {
            type Output = Result<()>;
            $(
                #[inline]
                fn $visit(&mut self $($(, $name: $ty)*)?) -> Result<()> {
                    step!(self $proposal $visit $($($name)*)?);
                    Ok(())
                }
            )*
        }

        /// The visitor's methods, each with its immediates.
        const OPERATORS: &[(&str, &[&str])] = &[$((stringify!($visit), &[$($(stringify!($name)),*)?])),*];
    };
}
for_each_visit_operator!(visitor);

/// Checks the table's rows while the crate is compiled.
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
