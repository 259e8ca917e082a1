// Copies seeded layouts on a device that does by hand what `copy_kernel` does, with offsets for values.

use std::cell::RefCell;
use std::sync::Arc;

use runtime::glue::{write, GlueKernels};
use runtime::ops::*;

const COPY: Kernel = Kernel::of(&KernelPort { name: "copy", id: 0, is_safe: true });

/// Each element's offset in the output and in the source, and the count of launches.
#[derive(Default)]
struct Noting(RefCell<(Vec<(i64, i64)>, usize)>);

fn offsets(tensor: &DynTensor) -> Vec<i64> {
    let (shape, strides) = (tensor.shape(), tensor.strides());
    let spread = |all: Vec<i64>, (&extent, &stride): (&i64, &i64)| {
        all.iter().flat_map(|start| (0..extent).map(move |index| start + index * stride)).collect()
    };
    shape.iter().zip(&*strides).fold(vec![tensor.offset()], spread)
}

unsafe impl Device for Noting {
    fn capability(&self) -> (i64, i64) {
        (9, 0)
    }

    fn sm_count(&self) -> i64 {
        1
    }

    fn allocate(&self, _: usize) -> Result<Storage> {
        Ok(Arc::new(0u8))
    }

    unsafe fn enqueue(&self, _: Kernel, grid: [i64; 3], arguments: &[&dyn AsArgument]) -> Result<()> {
        let [Argument::Tensor(source), Argument::Tensor(out)] = [0, 1].map(|at| arguments[at].argument()) else {
            panic!("the arrays come first")
        };
        let ([a, b, c, rows, columns], shape) = (source.dims()?, out.shape());
        assert!(shape == [a * b * c, rows, columns] && grid == [(rows + 15) / 16, (columns + 63) / 64, shape[0]]);
        assert!(source.strides().iter().chain(&*out.strides()).all(|&stride| stride <= i32::MAX.into()));
        let mut notes = self.0.borrow_mut();
        notes.0.extend(offsets(out).into_iter().zip(offsets(source)));
        notes.1 += 1;
        Ok(())
    }

    fn enqueue_write(&self, out: &DynTensor, value: &Expr) -> Result<()> {
        write(self, &GlueKernels { copy: Some(COPY), ..Default::default() }, out, value)
    }

    fn enqueue_reduction(&self, _: Reduction, _: &DynTensor, _: &DynTensor, _: u32) -> Result<()> {
        unreachable!()
    }

    fn fetch(&self, _: &DynTensor) -> Result<Number> {
        unreachable!()
    }
}

/// The count of launches, if each element was copied once.
fn launches(out: &DynTensor, source: &DynTensor) -> Result<usize> {
    let gpu = Noting::default();
    out.assign(&gpu, source)?;
    let (mut copied, count) = gpu.0.into_inner();
    let mut wanted: Vec<_> = offsets(out).into_iter().zip(offsets(&source.expand(out.shape())?)).collect();
    copied.sort_unstable();
    wanted.sort_unstable();
    assert!(copied == wanted, "{out:?} with {:?} from {source:?} with {:?}", out.strides(), source.strides());
    Ok(count)
}

fn main() -> Result<()> {
    let gpu: &dyn Device = &Noting::default();
    let new = |shape: &[i64]| gpu.empty(shape, Dtype::F32);
    let mut state = 1u64;
    let mut below = |limit: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % limit
    };
    for _ in 0..300 {
        let mut shape: Vec<i64> = Vec::new();
        for _ in 0..below(9) {
            let extent = [1, 2, 2, 3, 3, 5, 17, 64, 1024, 1100][below(10)];
            shape.push(if shape.iter().product::<i64>() * extent < 100_000 { extent } else { 1 });
        }
        let mut scrambled = |may_repeat: bool| {
            let mut order = Vec::from_iter(0..shape.len());
            (0..below(3) * shape.len().min(1)).for_each(|_| order.swap(below(shape.len()), below(shape.len())));
            let mut tensor = new(&Vec::from_iter(order.iter().map(|&axis| shape[axis] + i64::from(below(4) == 0))))?;
            tensor = tensor.permute(Vec::from_iter((0..order.len()).map(|axis| {
                order.iter().position(|&each| each == axis).expect("it is a permutation") as i64
            })))?;
            for (axis, &extent) in (0..).zip(&shape) {
                tensor = tensor.slice(axis, if may_repeat && below(5) == 0 { -1.. } else { -extent.. })?;
            }
            Ok::<_, OpError>(tensor)
        };
        launches(&scrambled(false)?, &scrambled(true)?)?;
    }

    let turned = |shape: &[i64], order: &[i64]| -> Result<usize> {
        let source = new(shape)?.permute(order)?;
        launches(&new(&source.shape())?, &source)
    };
    println!("heads {}", turned(&[2, 70, 4, 64], &[0, 2, 1, 3])?);
    println!("ragged {}", turned(&[100_003], &[0])?);
    println!("pairs {}", turned(&[2, 50_048], &[1, 0])?);
    println!("planes {}", turned(&[41, 41, 41, 2, 2], &[2, 1, 0, 4, 3])?);
    println!("far apart {}", launches(&new(&[3, 70])?, &new(&[3, 1 << 32])?.slice(1, ..70)?)?);
    Ok(())
}
