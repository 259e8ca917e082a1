// Lists of arrays. A list is a table with a row for each item: its address, its extents, then its strides.
//
// # Safety
// `item` must be an index of the list, and `aligned` at most what the launcher's `rows_are_aligned` found.

#[cutile::module]
pub mod lists {
    use crate::conversions::*;
    use cutile::core::*;

    /// An item of a list of arrays of rank 1.
    pub unsafe fn list_item1<E: ElementType>(
        list: &Tensor<i64, { [-1, -1] }>,
        item: i32,
        aligned: bool,
    ) -> Tensor<E, { [-1] }> {
        let token: Token = list.token();
        let address: PointerTile<*mut E, { [] }> = int_to_ptr(list_field(list, item, 0i32));
        if aligned {
            let base: PointerTile<*mut E, { [] }> = assume_div_by::<_, 16>(address);
            let shape: Shape<{ [-1] }> = Shape::<{ [-1] }> { dims: &[multiple_of_8(list_size(list, item, 1i32))] };
            let strides: Array<{ [1] }> = Array::<{ [1] }> { dims: &[] };
            let array: Tensor<E, { [-1] }> = make_tensor_view(base, shape, strides, token);
            array
        } else {
            let base: PointerTile<*mut E, { [] }> = address;
            let shape: Shape<{ [-1] }> = Shape::<{ [-1] }> { dims: &[list_size(list, item, 1i32)] };
            let strides: Array<{ [-1] }> = Array::<{ [-1] }> { dims: &[list_size(list, item, 2i32)] };
            let array: Tensor<E, { [-1] }> = make_tensor_view(base, shape, strides, token);
            array
        }
    }

    /// An item of a list of arrays of rank 2.
    pub unsafe fn list_item2<E: ElementType>(
        list: &Tensor<i64, { [-1, -1] }>,
        item: i32,
        aligned: bool,
    ) -> Tensor<E, { [-1, -1] }> {
        let token: Token = list.token();
        let address: PointerTile<*mut E, { [] }> = int_to_ptr(list_field(list, item, 0i32));
        if aligned {
            let base: PointerTile<*mut E, { [] }> = assume_div_by::<_, 16>(address);
            let shape: Shape<{ [-1, -1] }> = Shape::<{ [-1, -1] }> {
                dims: &[list_size(list, item, 1i32), multiple_of_8(list_size(list, item, 2i32))],
            };
            let strides: Array<{ [-1, 1] }> =
                Array::<{ [-1, 1] }> { dims: &[multiple_of_8(list_size(list, item, 3i32))] };
            let array: Tensor<E, { [-1, -1] }> = make_tensor_view(base, shape, strides, token);
            array
        } else {
            let base: PointerTile<*mut E, { [] }> = address;
            let shape: Shape<{ [-1, -1] }> =
                Shape::<{ [-1, -1] }> { dims: &[list_size(list, item, 1i32), list_size(list, item, 2i32)] };
            let strides: Array<{ [-1, -1] }> =
                Array::<{ [-1, -1] }> { dims: &[list_size(list, item, 3i32), list_size(list, item, 4i32)] };
            let array: Tensor<E, { [-1, -1] }> = make_tensor_view(base, shape, strides, token);
            array
        }
    }

    /// An item of a list of arrays of rank 3.
    pub unsafe fn list_item3<E: ElementType>(
        list: &Tensor<i64, { [-1, -1] }>,
        item: i32,
        aligned: bool,
    ) -> Tensor<E, { [-1, -1, -1] }> {
        let token: Token = list.token();
        let address: PointerTile<*mut E, { [] }> = int_to_ptr(list_field(list, item, 0i32));
        if aligned {
            let base: PointerTile<*mut E, { [] }> = assume_div_by::<_, 16>(address);
            let shape: Shape<{ [-1, -1, -1] }> = Shape::<{ [-1, -1, -1] }> {
                dims: &[
                    list_size(list, item, 1i32),
                    list_size(list, item, 2i32),
                    multiple_of_8(list_size(list, item, 3i32)),
                ],
            };
            let strides: Array<{ [-1, -1, 1] }> = Array::<{ [-1, -1, 1] }> {
                dims: &[multiple_of_8(list_size(list, item, 4i32)), multiple_of_8(list_size(list, item, 5i32))],
            };
            let array: Tensor<E, { [-1, -1, -1] }> = make_tensor_view(base, shape, strides, token);
            array
        } else {
            let base: PointerTile<*mut E, { [] }> = address;
            let shape: Shape<{ [-1, -1, -1] }> = Shape::<{ [-1, -1, -1] }> {
                dims: &[list_size(list, item, 1i32), list_size(list, item, 2i32), list_size(list, item, 3i32)],
            };
            let strides: Array<{ [-1, -1, -1] }> = Array::<{ [-1, -1, -1] }> {
                dims: &[list_size(list, item, 4i32), list_size(list, item, 5i32), list_size(list, item, 6i32)],
            };
            let array: Tensor<E, { [-1, -1, -1] }> = make_tensor_view(base, shape, strides, token);
            array
        }
    }

    /// An item of a list of arrays of rank 4.
    pub unsafe fn list_item4<E: ElementType>(
        list: &Tensor<i64, { [-1, -1] }>,
        item: i32,
        aligned: bool,
    ) -> Tensor<E, { [-1, -1, -1, -1] }> {
        let token: Token = list.token();
        let address: PointerTile<*mut E, { [] }> = int_to_ptr(list_field(list, item, 0i32));
        if aligned {
            let base: PointerTile<*mut E, { [] }> = assume_div_by::<_, 16>(address);
            let shape: Shape<{ [-1, -1, -1, -1] }> = Shape::<{ [-1, -1, -1, -1] }> {
                dims: &[
                    list_size(list, item, 1i32),
                    list_size(list, item, 2i32),
                    list_size(list, item, 3i32),
                    multiple_of_8(list_size(list, item, 4i32)),
                ],
            };
            let strides: Array<{ [-1, -1, -1, 1] }> = Array::<{ [-1, -1, -1, 1] }> {
                dims: &[
                    multiple_of_8(list_size(list, item, 5i32)),
                    multiple_of_8(list_size(list, item, 6i32)),
                    multiple_of_8(list_size(list, item, 7i32)),
                ],
            };
            let array: Tensor<E, { [-1, -1, -1, -1] }> = make_tensor_view(base, shape, strides, token);
            array
        } else {
            let base: PointerTile<*mut E, { [] }> = address;
            let shape: Shape<{ [-1, -1, -1, -1] }> = Shape::<{ [-1, -1, -1, -1] }> {
                dims: &[
                    list_size(list, item, 1i32),
                    list_size(list, item, 2i32),
                    list_size(list, item, 3i32),
                    list_size(list, item, 4i32),
                ],
            };
            let strides: Array<{ [-1, -1, -1, -1] }> = Array::<{ [-1, -1, -1, -1] }> {
                dims: &[
                    list_size(list, item, 5i32),
                    list_size(list, item, 6i32),
                    list_size(list, item, 7i32),
                    list_size(list, item, 8i32),
                ],
            };
            let array: Tensor<E, { [-1, -1, -1, -1] }> = make_tensor_view(base, shape, strides, token);
            array
        }
    }

    /// An item's stride along `axis`.
    pub fn list_stride(list: &Tensor<i64, { [-1, -1] }>, item: i32, aligned: bool, axis: i32, rank: i32) -> i32 {
        if aligned && axis == rank - 1 {
            1i32
        } else {
            to_scalar(list_field(list, item, 1 + rank + axis).truncate::<i32>())
        }
    }

    /// The part of [`list_item1`] that starts `offset` elements in and has these extents. It must lie inside.
    pub unsafe fn list_part1<E: ElementType>(
        list: &Tensor<i64, { [-1, -1] }>,
        item: i32,
        aligned: bool,
        offset: i64,
        extents: [i32; 1],
    ) -> Tensor<E, { [-1] }> {
        let token: Token = list.token();
        let base: PointerTile<*mut E, { [] }> = list_address::<E>(list, item, aligned, offset);
        let shape: Shape<{ [-1] }> = Shape::<{ [-1] }> { dims: &extents };
        if aligned {
            let strides: Array<{ [1] }> = Array::<{ [1] }> { dims: &[] };
            let array: Tensor<E, { [-1] }> = make_tensor_view(base, shape, strides, token);
            array
        } else {
            let strides: Array<{ [-1] }> = Array::<{ [-1] }> { dims: &[list_size(list, item, 2i32)] };
            let array: Tensor<E, { [-1] }> = make_tensor_view(base, shape, strides, token);
            array
        }
    }

    /// The part of [`list_item2`] that starts `offset` elements in and has these extents. It must lie inside.
    pub unsafe fn list_part2<E: ElementType>(
        list: &Tensor<i64, { [-1, -1] }>,
        item: i32,
        aligned: bool,
        offset: i64,
        extents: [i32; 2],
    ) -> Tensor<E, { [-1, -1] }> {
        let token: Token = list.token();
        let base: PointerTile<*mut E, { [] }> = list_address::<E>(list, item, aligned, offset);
        let shape: Shape<{ [-1, -1] }> = Shape::<{ [-1, -1] }> { dims: &extents };
        if aligned {
            let strides: Array<{ [-1, 1] }> =
                Array::<{ [-1, 1] }> { dims: &[multiple_of_8(list_size(list, item, 3i32))] };
            let array: Tensor<E, { [-1, -1] }> = make_tensor_view(base, shape, strides, token);
            array
        } else {
            let strides: Array<{ [-1, -1] }> =
                Array::<{ [-1, -1] }> { dims: &[list_size(list, item, 3i32), list_size(list, item, 4i32)] };
            let array: Tensor<E, { [-1, -1] }> = make_tensor_view(base, shape, strides, token);
            array
        }
    }

    /// The part of [`list_item3`] that starts `offset` elements in and has these extents. It must lie inside.
    pub unsafe fn list_part3<E: ElementType>(
        list: &Tensor<i64, { [-1, -1] }>,
        item: i32,
        aligned: bool,
        offset: i64,
        extents: [i32; 3],
    ) -> Tensor<E, { [-1, -1, -1] }> {
        let token: Token = list.token();
        let base: PointerTile<*mut E, { [] }> = list_address::<E>(list, item, aligned, offset);
        let shape: Shape<{ [-1, -1, -1] }> = Shape::<{ [-1, -1, -1] }> { dims: &extents };
        if aligned {
            let strides: Array<{ [-1, -1, 1] }> = Array::<{ [-1, -1, 1] }> {
                dims: &[multiple_of_8(list_size(list, item, 4i32)), multiple_of_8(list_size(list, item, 5i32))],
            };
            let array: Tensor<E, { [-1, -1, -1] }> = make_tensor_view(base, shape, strides, token);
            array
        } else {
            let strides: Array<{ [-1, -1, -1] }> = Array::<{ [-1, -1, -1] }> {
                dims: &[list_size(list, item, 4i32), list_size(list, item, 5i32), list_size(list, item, 6i32)],
            };
            let array: Tensor<E, { [-1, -1, -1] }> = make_tensor_view(base, shape, strides, token);
            array
        }
    }

    /// The part of [`list_item4`] that starts `offset` elements in and has these extents. It must lie inside.
    pub unsafe fn list_part4<E: ElementType>(
        list: &Tensor<i64, { [-1, -1] }>,
        item: i32,
        aligned: bool,
        offset: i64,
        extents: [i32; 4],
    ) -> Tensor<E, { [-1, -1, -1, -1] }> {
        let token: Token = list.token();
        let base: PointerTile<*mut E, { [] }> = list_address::<E>(list, item, aligned, offset);
        let shape: Shape<{ [-1, -1, -1, -1] }> = Shape::<{ [-1, -1, -1, -1] }> { dims: &extents };
        if aligned {
            let strides: Array<{ [-1, -1, -1, 1] }> = Array::<{ [-1, -1, -1, 1] }> {
                dims: &[
                    multiple_of_8(list_size(list, item, 5i32)),
                    multiple_of_8(list_size(list, item, 6i32)),
                    multiple_of_8(list_size(list, item, 7i32)),
                ],
            };
            let array: Tensor<E, { [-1, -1, -1, -1] }> = make_tensor_view(base, shape, strides, token);
            array
        } else {
            let strides: Array<{ [-1, -1, -1, -1] }> = Array::<{ [-1, -1, -1, -1] }> {
                dims: &[
                    list_size(list, item, 5i32),
                    list_size(list, item, 6i32),
                    list_size(list, item, 7i32),
                    list_size(list, item, 8i32),
                ],
            };
            let array: Tensor<E, { [-1, -1, -1, -1] }> = make_tensor_view(base, shape, strides, token);
            array
        }
    }

    unsafe fn list_address<E: ElementType>(
        list: &Tensor<i64, { [-1, -1] }>,
        item: i32,
        aligned: bool,
        offset: i64,
    ) -> PointerTile<*mut E, { [] }> {
        let elements: Tile<i64, { [] }> = to_tile(offset);
        let address: PointerTile<*mut E, { [] }> = int_to_ptr(list_field(list, item, 0i32));
        let base: PointerTile<*mut E, { [] }> = if aligned { assume_div_by::<_, 16>(address) } else { address };
        let start: PointerTile<*mut E, { [] }> = addptr_tile(base, elements);
        start
    }

    fn list_field(list: &Tensor<i64, { [-1, -1] }>, item: i32, column: i32) -> Tile<i64, { [] }> {
        list.load_tile(shape![1, 1], [item, column]).reshape(shape![])
    }

    unsafe fn list_size(list: &Tensor<i64, { [-1, -1] }>, item: i32, column: i32) -> i32 {
        let size: i32 = to_scalar(list_field(list, item, column).truncate::<i32>());
        assume_bounds_lower::<_, 0>(size)
    }

    unsafe fn multiple_of_8(size: i32) -> i32 {
        assume_div_by::<_, 8>(size)
    }
}
