//! A vector as lanes of any number type, for the `eval` of its rows. Lane 0 has the lowest bits.

/// A number that a lane can hold.
pub trait Lane {
    const BITS: u32;

    fn from_low_bits(bits: u128) -> Self;

    fn zero_extended(self) -> u128;
}

macro_rules! lanes {
    ($($lane:ty: $unsigned:ty),*) => {$(
        impl Lane for $lane {
            const BITS: u32 = <$unsigned>::BITS;

            #[inline(always)]
            fn from_low_bits(bits: u128) -> $lane {
                <$lane>::from_le_bytes((bits as $unsigned).to_le_bytes())
            }

            #[inline(always)]
            fn zero_extended(self) -> u128 {
                <$unsigned>::from_le_bytes(self.to_le_bytes()).into()
            }
        }
    )*};
}

lanes!(i8: u8, u8: u8, i16: u16, u16: u16, i32: u32, u32: u32, i64: u64, u64: u64, f32: u32, f64: u64);

/// One lane of a vector. The index counts modulo the number of lanes.
#[inline(always)]
pub fn lane_of<L: Lane>(vector: u128, index: u32) -> L {
    L::from_low_bits(vector >> (index % (u128::BITS / L::BITS) * L::BITS))
}

/// The vector that has `lane(index)` at each index.
#[inline(always)]
pub fn from_lanes<L: Lane>(lane: impl Fn(u32) -> L) -> u128 {
    (0..u128::BITS / L::BITS)
        .fold(0, |vector, index| vector | lane(index).zero_extended() << (index * L::BITS))
}

#[test]
fn a_negative_lane_leaves_its_neighbours_alone() {
    let vector = from_lanes(|index| if index % 2 == 0 { -2 } else { index as i16 });
    assert_eq!(vector, 0x0007_fffe_0005_fffe_0003_fffe_0001_fffe);
    assert_eq!(
        (lane_of::<i16>(vector, 6), lane_of::<u8>(vector, 14), lane_of::<i16>(vector, 8 + 3)),
        (-2, 7, 3)
    );
    assert_eq!(lane_of::<f32>(from_lanes(|index| index as f32 - 0.5), 3), 2.5);
}
