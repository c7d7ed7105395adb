# SPDX-License-Identifier: MIT
# gnuplot -c sizes.gp FILE draws verbsd against direct use by message size. Each line of FILE has the
# size, both sides in bits a second, their ratio, its lower and upper quartiles, and the device.
set terminal svg size 880,360 font "sans-serif,13" background "white" noenhanced

verbsd = "#0b62a4"
direct = "#c8641e"
size_name(bytes) = bytes >= 2**20 ? sprintf("%g MiB", bytes / 2.0**20) : \
	bytes >= 2**10 ? sprintf("%g KiB", bytes / 2.0**10) : sprintf("%g B", bytes)
stats ARG1 using (device = strcol(7), $1):6 nooutput

set border 3 linecolor "#555555"
set tics nomirror out
set grid ytics linetype 1 linecolor "#e4e4e4"
set logscale x 2
set xrange [STATS_min_x / 1.6:STATS_max_x * 1.6]
set xtics font ",11"
set xlabel "message size"
set multiplot layout 1,2

set title "ib_write_bw on " . device
set ylabel "Mbit/s"
set logscale y
set key bottom right
plot ARG1 using 1:($3 / 1e6):xtic(size_name($1)) title "direct" \
		with linespoints linewidth 2 dashtype 2 pointtype 6 linecolor rgb direct, \
	ARG1 using 1:($2 / 1e6) title "through verbsd" \
		with linespoints linewidth 2 pointtype 7 pointsize 0.6 linecolor rgb verbsd

set title "verbsd over direct: median and middle half"
set ylabel "ratio"
unset logscale y
set yrange [0:STATS_max_y > 1.2 ? STATS_max_y * 1.05 : 1.25]
unset key
plot 1 title "direct" linewidth 2 dashtype 2 linecolor rgb direct, \
	ARG1 using 1:4:5:6:xtic(size_name($1)) title "through verbsd" \
		with yerrorlines linewidth 2 pointtype 7 pointsize 0.6 linecolor rgb verbsd
unset multiplot
