//! A vector as lanes of any number type, for the `eval` of its rows. Lane 0 has the lowest bits.

const VECTOR_BYTES: usize = size_of::<u128>();

/// A number that a lane can hold.
pub trait Lane: Copy {
    const COUNT: u32 = (VECTOR_BYTES / size_of::<Self>()) as u32;

    fn read(vector: &[u8; VECTOR_BYTES], index: u32) -> Self;

    fn write(self, vector: &mut [u8; VECTOR_BYTES], index: u32);

    /// All ones, or all zeros.
    fn mask(is_set: bool) -> Self;
}

macro_rules! lanes {
    ($($lane:ty)*) => {$(
        impl Lane for $lane {
            #[inline]
            fn read(vector: &[u8; VECTOR_BYTES], index: u32) -> $lane {
                <$lane>::from_le_bytes(vector.as_chunks().0[(index % Self::COUNT) as usize])
            }

            #[inline]
            fn write(self, vector: &mut [u8; VECTOR_BYTES], index: u32) {
                vector.as_chunks_mut().0[(index % Self::COUNT) as usize] = self.to_le_bytes();
            }

            #[inline]
            fn mask(is_set: bool) -> $lane {
                <$lane>::from_le_bytes([u8::from(is_set).wrapping_neg(); _])
            }
        }
    )*};
}

lanes!(i8 u8 i16 u16 i32 u32 i64 u64 f32 f64);

/// One lane of a vector. The index counts modulo the number of lanes.
#[inline]
pub fn lane_of<L: Lane>(vector: u128, index: u32) -> L {
    L::read(&vector.to_le_bytes(), index)
}

/// The vector that has `lane(index)` at each index.
#[inline]
pub fn from_lanes<L: Lane>(lane: impl Fn(u32) -> L) -> u128 {
    let mut vector = [0; VECTOR_BYTES];
    for index in 0..L::COUNT {
        lane(index).write(&mut vector, index);
    }
    u128::from_le_bytes(vector)
}

/// Applies a function to each lane, or where its result is wider, to each of the low ones.
#[inline]
pub fn map_lanes<A: Lane, R: Lane>(a: u128, lane: impl Fn(A) -> R) -> u128 {
    from_lanes(|index| lane(lane_of(a, index)))
}

/// The same for each pair of lanes.
#[inline]
pub fn zip_lanes<A: Lane, R: Lane>(a: u128, b: u128, lane: impl Fn(A, A) -> R) -> u128 {
    from_lanes(|index| lane(lane_of(a, index), lane_of(b, index)))
}

/// Ones in each lane for which the test holds, and zeros in the others.
#[inline]
pub fn mask_lanes<A: Lane>(a: u128, b: u128, holds: impl Fn(A, A) -> bool) -> u128 {
    zip_lanes(a, b, |a, b| A::mask(holds(a, b)))
}

/// Takes the lanes into one value, from the highest down.
#[inline]
pub fn reduce_lanes<A: Lane, R>(a: u128, start: R, step: impl Fn(R, A) -> R) -> R {
    (0..A::COUNT).rfold(start, |value, index| step(value, lane_of(a, index)))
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
