//! The bytes of a finished file.

use super::unit::Unit;
use super::{Format, Image, Output, Product, Target, executable, relocatable, stack_maps, system_linker};
use crate::backend::linking::MOST_LINKED_BYTES;
use crate::diag::{Code, Diagnostic};

pub(super) fn encode(mut unit: Unit, target: &Target, product: Product) -> Result<Image, Diagnostic> {
    if target.stack_maps {
        stack_maps::add(&mut unit, target, product)?;
    }
    let sizes = unit.items.iter().map(|it| it.content.size() as u64 + u64::from(it.content.align()));
    if sizes.sum::<u64>() > MOST_LINKED_BYTES {
        return Err(Diagnostic::new(Code::Limit, "the code and data exceed 1 GiB"));
    }
    let bytes = match target.output {
        Output::Executable if product == Product::Linked => relocatable::write(&unit, Format::Elf),
        Output::Executable => executable::write(&unit),
        Output::Object(format, _) => relocatable::write(&unit, format),
    };
    let bytes =
        bytes.map_err(|cause| Diagnostic::new(Code::Internal, format!("cannot encode the file: {cause}")))?;
    let bytes = if product == Product::Linked { system_linker::link(&bytes, target)? } else { bytes };
    Ok(Image::new(bytes).executable(target.is_executable()))
}
