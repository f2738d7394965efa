"""Detection by boosted contour fragments (Shotton, Blake and Cipolla, ICCV 2005)."""
