# Bytes read and written by command; record -e syscalls:sys_exit_read,syscalls:sys_exit_write
use strict;
use warnings;

my %totals;

sub count {
    my ($direction, $comm, $result) = @_[0, 7, 10];
    return if $result < 0;
    $comm =~ s/[^ -~]/?/g;
    $totals{$comm} //= {read => 0, written => 0};
    $totals{$comm}{$direction} += $result;
    return;
}

sub syscalls::sys_exit_read  { return count('read', @_) }
sub syscalls::sys_exit_write { return count('written', @_) }

sub trace_end {
    my $sum = sub { $totals{$_[0]}{read} + $totals{$_[0]}{written} };
    printf "%14s %14s  %s\n", qw(read written command);
    for my $comm (sort { $sum->($b) <=> $sum->($a) or $a cmp $b } keys %totals) {
        printf "%14d %14d  %s\n", @{$totals{$comm}}{qw(read written)}, $comm;
    }
    return;
}
