lathe_ship(src/tune/job.sh share/lathe/tune-job.sh)
