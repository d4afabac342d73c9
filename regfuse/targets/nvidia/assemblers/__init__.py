"""The back ends for PTX: ptxas, and the copies of it inside NVIDIA's libraries."""
