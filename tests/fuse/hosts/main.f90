! A Fortran host for strip.cu. With an argument, it times the first kernel of each step.
program diffusion
    use iso_c_binding
    implicit none

    interface
        subroutine strip_open(count) bind(c)
            import
            integer(c_int), value :: count
        end subroutine
        subroutine strip_write(row, count, values) bind(c)
            import
            integer(c_int), value :: row, count
            real(c_double) :: values(*)
        end subroutine
        subroutine strip_read(row, count, values) bind(c)
            import
            integer(c_int), value :: row, count
            real(c_double) :: values(*)
        end subroutine
        subroutine strip_find_flux() bind(c)
        end subroutine
        subroutine strip_update(dt) bind(c)
            import
            real(c_double), value :: dt
        end subroutine
    end interface

    integer, parameter :: width = 32, rows = 14
    real(c_double) :: field(width * rows)
    integer :: p, step, ticks

    field = [(mod(p * 37, 101), p = 1, width * rows)]
    call strip_open(rows)
    call strip_write(0, rows, field)

    do step = 1, 12
        call strip_find_flux()
        if (command_argument_count() > 0) call system_clock(ticks)
        call strip_update(0.25d0 / step)
    end do

    call strip_read(0, rows, field)
    print '(4z17)', field
end program
