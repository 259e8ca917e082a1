//! cutile's tensors and views as a launcher's arrays.

use std::panic::{catch_unwind, AssertUnwindSafe};

use cutile::cuda_async::error::DeviceError;
use cutile::tensor::{KernelInputStored, KernelOutputStored, PartitionMut, Tensor, TensorView};
use cutile::tile_kernel::{AsyncKernelLaunchBuilder, ExecutionContext};

use super::array::{Memory, MemoryMut};
use super::plan::Layout;
use super::{Array, ArrayMut, DType};

pub(super) fn push_array(launch: &mut AsyncKernelLaunchBuilder, address: u64, layout: &Layout) {
    launch.push_scalar_arg(address);
    for &number in layout.shape.iter().chain(&*layout.strides) {
        launch.push_scalar_arg(number);
    }
}

impl<T: DType> Array<T> for Tensor<T> {
    fn shape(&self) -> &[i32] {
        Tensor::shape(self)
    }

    fn strides(&self) -> &[i32] {
        Tensor::strides(self)
    }

    fn alignment(&self) -> i32 {
        self.spec().base_ptr_div.divisor
    }
}

impl<T: DType> ArrayMut<T> for Tensor<T> {}

impl<T: DType> Memory for Tensor<T> {
    fn borrow_address(&self, context: &ExecutionContext) -> Result<u64, DeviceError> {
        KernelInputStored::retain(&self, context)?;
        Ok(self.device_pointer().cu_deviceptr())
    }
}

impl<T: DType> MemoryMut for Tensor<T> {
    fn is_exclusive(&mut self) -> bool {
        // cutile tells of shared storage only by panicking.
        catch_unwind(AssertUnwindSafe(|| drop(self.partition([1])))).is_ok()
    }

    fn borrow_address_mut(&mut self, context: &ExecutionContext) -> Result<u64, DeviceError> {
        KernelOutputStored::retain(&(&mut *self).partition([1]), context)?;
        Ok(self.device_pointer().cu_deviceptr())
    }
}

impl<T: DType> Array<T> for TensorView<'_, T> {
    fn shape(&self) -> &[i32] {
        TensorView::shape(self)
    }

    fn strides(&self) -> &[i32] {
        TensorView::strides(self)
    }

    fn alignment(&self) -> i32 {
        self.spec().base_ptr_div.divisor
    }
}

// cutile gives a view's address to a launch and to nobody else.
impl<T: DType> Memory for TensorView<'_, T> {
    fn pushes_own_strides(&self) -> bool {
        true
    }

    fn borrow_address(&self, _: &ExecutionContext) -> Result<u64, DeviceError> {
        Err(refusal("the items of a list must be tensors, not views"))
    }

    fn push(
        &self,
        layout: &Layout,
        context: &ExecutionContext,
        launch: &mut AsyncKernelLaunchBuilder,
    ) -> Result<(), DeviceError> {
        KernelInputStored::retain(&self, context)?;
        if *layout.shape == *TensorView::shape(self) && *layout.strides == *TensorView::strides(self) {
            KernelInputStored::push_kernel_args(&self, launch);
            return Ok(());
        }
        let shape: Vec<usize> = layout.shape.iter().map(|&extent| extent as usize).collect();
        match self.view(&shape) {
            Ok(view) if *TensorView::strides(&view) == *layout.strides => {
                KernelInputStored::push_kernel_args(&&view, launch);
                Ok(())
            }
            _ => Err(refusal("only a contiguous view can be reshaped")),
        }
    }
}

pub(super) fn refusal(reason: &str) -> DeviceError {
    DeviceError::Launch(reason.to_string())
}
