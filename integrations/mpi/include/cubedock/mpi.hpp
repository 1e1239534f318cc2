// Matmul across the ranks of an MPI job. It is all in headers, so it uses the program's own MPI.
#pragma once

#include <cubedock/cubedock.hpp>
#include <cubedock/mpi/job.hpp>
#include <cubedock/mpi/matmul.hpp>
