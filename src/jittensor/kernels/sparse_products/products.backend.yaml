- keys: Sparse SparseCsr
  kernels:
    products.multiply: mm mv bmm matmul
    products.add_product: addmm addmv baddbmm
    products.linear: linear
    solvers.spsolve: linalg_solve
    solvers.solve_triangular: linalg_solve_triangular
    solvers.triangular_solve: triangular_solve
